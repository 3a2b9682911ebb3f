#include "stream/flow.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "prepare/accesses.h"

namespace tegula::stream {
namespace {

using namespace ir;
using Base = Position::Base;

/// Of statements, over all turns of the loops around them.
constexpr std::int64_t most_visits = 1 << 22;
constexpr std::int64_t longest_history = std::int64_t{1} << 30;
constexpr std::int64_t longest_period = 1 << 24;

/// A load or a store of a streamed array.
struct Access {
    VarId var;
    Position at;
    Border border = Border::Inside;
    SiteId site;
    ExprId load;  ///< Empty for a store.
};

/// What a statement's expressions use.
struct Uses {
    std::vector<Access> accesses;
    std::map<VarId, SiteId> vars;
    bool length = false;
    std::optional<Fraction> lag;  ///< That its end tests need.
    std::set<ExprId> seen;
};

class FlowFinder {
public:
    FlowFinder(const Call& call, VarId size, bool knows_length, bool may_wait, std::set<const Stmt*> at_end)
        : kernel_(call.kernel), positions_(call, size, may_wait), knows_length_(knows_length) {
        flow_.size = size;
        flow_.at_end = std::move(at_end);
    }

    Flow run() {
        for (const VarId input : kernel_.inputs) declare(input);
        block(kernel_.body);
        for (const Result& result : kernel_.results) {
            const auto array = flow_.arrays.find(result.var);
            if (array == flow_.arrays.end()) continue;
            if (array->second.axis != 0)
                refuse(fmt::format("the result '{}' has {} on an axis other than its first", result.name, size_name()));
            raise(history_, array->second.margins.spoilt + array->second.margins.lag);
        }
        for (const Requirement& requirement : kernel_.requirements) check(requirement);
        raise(warm_up_, positions_.least_length());
        raise(history_, warm_up_);
        if (positions_.period() > longest_period)
            refuse(fmt::format("its rates come back into phase only after more than {} entries", longest_period));
        flow_.period = static_cast<std::int64_t>(positions_.period());
        flow_.history = history_.ceil();
        flow_.warm_up = warm_up_.ceil();
        return std::move(flow_);
    }

private:
    std::string size_name() const { return fmt::format("'{}'", kernel_[flow_.size].name); }

    /// An Each's own place, or else that of some access inside the statement.
    Place place_of(const Stmt& stmt) const {
        if (const auto* each = as<Each>(stmt)) return each->place;
        SiteId site = as<Store>(stmt) != nullptr    ? as<Store>(stmt)->site
                      : as<Assert>(stmt) != nullptr ? as<Assert>(stmt)->site
                                                    : SiteId{};
        for (const ExprId id : all_exprs(kernel_, exprs_of(stmt))) site = site ? site : kernel_[id].site;
        if (site) return kernel_[site].place;
        for (const Block* inner : blocks_of(stmt)) {
            for (const Stmt& part : *inner) {
                if (Place place = place_of(part); place.file) return place;
            }
        }
        return {};
    }

    [[noreturn]] void refuse(const std::string& cause, SiteId site = {}) const {
        Place place = site ? kernel_[site].place : Place{};
        for (auto stmt = path_.rbegin(); stmt != path_.rend() && !place.file; ++stmt) place = place_of(**stmt);
        const std::string advice = "; run it without --stream";
        if (place.file) throw Error(place, "this cannot be streamed: " + cause + advice);
        throw Error(fmt::format("kernel '{}' cannot be streamed: {}{}", kernel_.name, cause, advice));
    }

    [[noreturn]] void refuse_wait(const std::string& cause, SiteId site = {}) const {
        refuse("it needs the end of the input first, since " + cause, site);
    }

    void check(const Requirement& requirement) {
        if (!positions_.reads_size(requirement.left) && !positions_.reads_size(requirement.right)) return;
        const auto left = positions_.of_extent(requirement.left);
        const auto right = positions_.of_extent(requirement.right);
        if (left && right && left->rate == right->rate) return;
        throw Error(requirement.place,
                    fmt::format("this cannot be streamed: these shapes agree only for some values of {}", size_name()));
    }

    void declare(VarId var) {
        depths_[var] = path_.empty() ? 0 : path_.size() - 1;
        late_.erase(var);
        if (const auto known = flow_.arrays.find(var); known != flow_.arrays.end()) {
            known->second.margins = {0, -known->second.extent.lo / known->second.extent.rate};
            return;
        }
        const Var& info = kernel_[var];
        for (std::size_t axis = 0; axis < info.shape.size(); ++axis) {
            if (!positions_.reads_size(info.shape[axis])) continue;
            const auto extent = positions_.of_extent(info.shape[axis]);
            if (!extent || extent->base != Base::End || flow_.arrays.contains(var))
                refuse(fmt::format("'{}' does not grow in step with {}", info.name, size_name()));
            flow_.arrays[var] = {axis, *extent, {0, -extent->lo / extent->rate}};
        }
    }

    void note_access(VarId var, const std::vector<ExprId>& subscripts, Access access, Uses& uses) {
        const Streamed& array = flow_.arrays.at(var);
        const std::optional<Position> at = positions_.of(subscripts[array.axis]);
        if (!at || (at->base != Base::Start && at->rate != array.extent.rate)) {
            refuse_wait(fmt::format("this subscript of '{}' does not stay near the entry in hand", kernel_[var].name),
                        access.site);
        }
        access.at = *at;
        if (access.site) flow_.sites[access.site] = var;
        uses.accesses.push_back(access);
    }

    bool is_end_test(const Expr& expr, Uses& uses) {
        const bool compares =
            expr.op == Op::Min || expr.op == Op::Lt || expr.op == Op::Le || expr.op == Op::Eq || expr.op == Op::Ne;
        if (!compares || kernel_[expr.args[0]].type != Type::I64) return false;
        for (const int side : {0, 1}) {
            const auto cell = positions_.of(expr.args[side]);
            const ExprId limit = expr.args[1 - side];
            if (!cell || cell->base == Base::End || !positions_.reads_size(limit)) continue;
            const auto is_size = [&](VarId var) {
                return kernel_[var].role == Role::Input && kernel_[var].shape.empty();
            };
            const auto end = positions_.of(limit);
            if (!end || end->base != Base::End || !std::ranges::all_of(reads_of(kernel_, limit), is_size) ||
                std::ranges::any_of(all_exprs(kernel_, std::vector{expr.args[side]}),
                                    [&](ExprId part) { return kernel_[part].var == flow_.size; }))
                continue;
            if (cell->rate == end->rate) {
                const Fraction lag = (cell->hi - end->lo) / end->rate;
                uses.lag = std::max(lag, uses.lag.value_or(lag));
            } else if (!positions_.wait_until_past(*cell, *end)) {
                continue;
            }
            note(expr.args[side], uses);
            return true;
        }
        return false;
    }

    void note(ExprId id, Uses& uses) {
        if (!uses.seen.insert(id).second) return;
        const Expr& expr = kernel_[id];
        if (is_end_test(expr, uses)) {
            flow_.end_tests.insert(id);
            return;
        }
        if (expr.var) uses.vars.emplace(expr.var, expr.site);
        uses.length = uses.length || expr.var == flow_.size;
        if (flow_.arrays.contains(expr.var))
            note_access(expr.var, expr.args,
                        {expr.var, {}, expr.borders[flow_.arrays.at(expr.var).axis], expr.site, id}, uses);
        for (const ExprId arg : expr.args) note(arg, uses);
    }

    /// Of the statement itself, not of its blocks.
    void note(const Stmt& stmt, Uses& uses) {
        for (const ExprId expr : exprs_of(stmt)) note(expr, uses);
        const auto* store = as<Store>(stmt);
        if (store == nullptr || !flow_.arrays.contains(store->var)) return;
        note_access(store->var, store->subscripts,
                    {store->var, {}, store->borders[flow_.arrays.at(store->var).axis], store->site}, uses);
    }

    /// Where in `path_` the statement stands around which a variable is carried. Inside an Each, it would not be seen.
    std::size_t anchor_of(VarId var) const {
        std::size_t depth = depths_.at(var);
        while (depth + 1 < path_.size() && as<Each>(*path_[depth]) == nullptr && !flow_.at_end.contains(path_[depth]))
            ++depth;
        return depth;
    }

    Carry& carry_of(VarId var, Carry::Kind kind, const Stmt* anchor) {
        std::vector<Carry>& carries = flow_.carries[anchor];
        const auto known =
            std::ranges::find_if(carries, [&](const Carry& other) { return other.var == var && other.kind == kind; });
        return known != carries.end() ? *known : carries.emplace_back(Carry{kind, var});
    }

    void need_history(Fraction entries, SiteId site) {
        if (longest_history < entries)
            refuse(fmt::format("it may reach more than {} entries back or ahead", longest_history), site);
        raise(history_, entries);
    }

    /// The first window waits until the array is settled up to an index.
    void need_head(const Access& access, Fraction index) {
        const Streamed& array = flow_.arrays.at(access.var);
        const Fraction time = array.margins.lag + (index + 1) / array.extent.rate;
        need_history(time, access.site);
        raise(warm_up_, time);
    }

    /// The last window holds the array from an offset on, which is counted as a Position's is.
    void need_tail(const Access& access, Fraction offset) {
        const Streamed& array = flow_.arrays.at(access.var);
        need_history(array.margins.spoilt - offset / array.extent.rate, access.site);
    }

    /// What an Each accumulates under a border lands on entries near the ends, also those of a window.
    void cover_turned_stores(const Access& access, Fraction first, Fraction beyond) {
        if (as<Each>(*path_.back()) == nullptr)
            refuse("it adds to cells that a border turns back; use 'constant'", access.site);
        turned_.push_back({&access, first, beyond});
    }

    void settle_turned_stores(const Margins& cells) {
        for (const auto& [access, first, beyond] : std::exchange(turned_, {})) {
            Streamed& array = flow_.arrays.at(access->var);
            const Fraction rate = array.extent.rate;
            if (first < 0) {
                raise(array.margins.spoilt, (1 - first) / rate);
                raise(warm_up_, cells.lag - access->at.lo / rate);
            }
            if (0 < beyond) {
                raise(array.margins.lag, (beyond + 1 - array.extent.lo) / rate);
                need_history(cells.spoilt + (access->at.hi - array.extent.lo) / rate, access->site);
            }
        }
    }

    /// Sees to what a border turns back to. `first` is the least subscript, and `last` the greatest offset at the end.
    void cover_border(const Access& access, Fraction first, Fraction last) {
        const Position& extent = flow_.arrays.at(access.var).extent;
        const Fraction beyond = last + 1 - extent.lo;
        if (!remaps(access.border) || (!(first < 0) && !(0 < beyond))) return;
        if (access.border == Border::Wrap)
            refuse_wait(fmt::format("'wrap' joins the two ends of '{}'", kernel_[access.var].name), access.site);
        if (!access.load) return cover_turned_stores(access, first, beyond);
        if (first < 0) need_head(access, access.border == Border::Nearest ? 0 : -first);
        if (0 < beyond) need_tail(access, extent.lo - 1 - (access.border == Border::Nearest ? 0 : beyond));
    }

    void reach_head(const Access& access, bool directly) {
        const std::string& name = kernel_[access.var].name;
        if (access.at.lo < 0) {
            refuse_wait(fmt::format("this subscript of '{}' does not stay near the entry in hand", name), access.site);
        }
        need_head(access, access.at.hi);
        Streamed& array = flow_.arrays.at(access.var);
        if (!access.load) raise(array.margins.spoilt, (access.at.hi + 1) / array.extent.rate);
        if (directly) return;
        const Stmt* anchor = path_[anchor_of(access.var)];
        const auto writes = [&](const Block* inner) { return writes_of(*inner).contains(access.var); };
        if (!access.load || (as<Each>(*anchor) == nullptr && std::ranges::any_of(blocks_of(*anchor), writes)))
            refuse(fmt::format("it goes back to the start of '{}' while that changes", name), access.site);
        Carry& head = carry_of(access.var, Carry::Kind::Head, anchor);
        head.entries = std::max(head.entries, access.at.hi.ceil() + 1);
        flow_.head_loads.insert(access.load);
    }

    void reach_tail(const Access& access) {
        cover_border(access, 0, access.at.hi);
        need_tail(access, access.at.lo);
        Streamed& array = flow_.arrays.at(access.var);
        if (!access.load) raise(array.margins.lag, -access.at.lo / array.extent.rate);
    }

    void block(const Block& body) {
        for (const Stmt& stmt : body) {
            path_.push_back(&stmt);
            if (++visits_ > most_visits) refuse("the loops around it take too many steps to follow");
            if (const auto* declared = as<Declare>(stmt)) {
                declare(declared->var);
            } else if (const auto* copy = as<Copy>(stmt)) {
                visit(*copy);
            } else if (flow_.sweeps.contains(&stmt) || (!uses_.contains(&stmt) && find_sweep(stmt))) {
                visit_sweep(stmt);
            } else {
                visit(stmt);
            }
            path_.pop_back();
        }
    }

    /// The statement for which all inside it waits until the end, if any.
    const Stmt* waiting() const {
        const auto found = std::ranges::find_if(path_, [&](const Stmt* stmt) { return flow_.at_end.contains(stmt); });
        return found == path_.end() ? nullptr : *found;
    }

    [[noreturn]] void refuse_inside_wait() const {
        refuse_wait("a condition or a loop around it depends on the whole stream");
    }

    void visit(const Copy& copy) {
        if (late_.contains(copy.from)) flow_.at_end.insert(path_.back());
        if (!flow_.arrays.contains(copy.to) && !flow_.arrays.contains(copy.from)) {
            if (waiting() != nullptr) late_.insert(copy.to);
            return;
        }
        if (waiting() != nullptr) refuse_inside_wait();
        if (!flow_.arrays.contains(copy.to) || !flow_.arrays.contains(copy.from) ||
            flow_.arrays.at(copy.to).axis != flow_.arrays.at(copy.from).axis)
            refuse(fmt::format("'{}' does not grow in step with '{}'", kernel_[copy.to].name, kernel_[copy.from].name));
        const Margins from = flow_.arrays.at(copy.from).margins;
        raise(flow_.arrays.at(copy.to).margins.lag, from.lag);
        raise(flow_.arrays.at(copy.to).margins.spoilt, from.spoilt);
    }

    /// A statement that does not run along the stream.
    void visit(const Stmt& stmt) {
        const auto [entry, is_new] = uses_.try_emplace(&stmt);
        Uses& uses = entry->second;
        if (is_new) {
            note(stmt, uses);
            if (const auto* let = as<Let>(stmt)) positions_.define(*let);
            for (const Range& range : ranges_of(stmt)) {
                positions_.define(range);
                flow_.turns[&stmt].push_back(positions_.intervals().most_iterations(range));
            }
        }
        const auto near_end = [](const Access& access) { return access.at.base == Base::End; };
        const auto is_late = [&](const auto& used) { return late_.contains(used.first); };
        const bool is_tail_loop = uses.length && !ranges_of(stmt).empty();
        if ((uses.length && !knows_length_) || is_tail_loop || std::ranges::any_of(uses.accesses, near_end) ||
            std::ranges::any_of(uses.vars, is_late))
            flow_.at_end.insert(&stmt);

        const bool waits = waiting() != nullptr;
        const auto* store = as<Store>(stmt);
        const bool sets_head = store != nullptr && flow_.arrays.contains(store->var) && !near_end(uses.accesses.back());
        if (sets_head && waits) refuse_wait("what it stores is known only then", store->site);
        if (sets_head) flow_.at_start.insert(&stmt);
        for (const Access& access : uses.accesses)
            near_end(access) ? reach_tail(access) : reach_head(access, sets_head);

        if (const auto* let = as<Let>(stmt)) waits ? (void)late_.insert(let->var) : (void)late_.erase(let->var);
        if (waits && store != nullptr && !flow_.arrays.contains(store->var)) late_.insert(store->var);
        if (waits && as<Break>(stmt) != nullptr) {
            flow_.at_end.insert(*std::find_if(path_.rbegin(), path_.rend(),
                                              [](const Stmt* outer) { return as<For>(*outer) != nullptr; }));
        }
        if (as<For>(stmt) != nullptr) return visit_turns(stmt);
        for (const Block* inner : blocks_of(stmt)) block(*inner);
    }

    /// Margins grow with each step of a time loop. Any other is followed until no more of its variables turn late.
    void visit_turns(const Stmt& stmt) {
        const Block& body = as<For>(stmt)->body;
        const std::int64_t visited = stream_visits_;
        for (std::int64_t turn = 0; turn == 0 || turn < flow_.turns.at(&stmt).front(); ++turn) {
            const VarSet before = late_;
            block(body);
            const auto is_streamed = [&](VarId var) { return flow_.arrays.contains(var); };
            if (visited == stream_visits_ && late_ == before && std::ranges::none_of(writes_of(body), is_streamed))
                return;
        }
    }

    /// Whether the statement is a loop along the stream. If so, notes all that it uses.
    bool find_sweep(const Stmt& stmt) {
        const std::vector<Range> ranges = ranges_of(stmt);
        const auto along = std::ranges::find_if(ranges, [&](const Range& range) {
            if (positions_.reads_size(range.begin) == positions_.reads_size(range.end)) return false;
            // One that ends at `min(N, 3)` stays near the start.
            const auto limit = positions_.of(positions_.reads_size(range.end) ? range.end : range.begin);
            return !limit || limit->base != Base::Start;
        });
        if (along == ranges.end()) return false;
        if (along->step < 0) refuse_wait("it runs backwards");
        const auto begin = positions_.of(along->begin);
        const auto end = positions_.of_extent(along->end);
        if (!begin || !end || begin->base != Base::Start || end->base != Base::End)
            refuse_wait(fmt::format("its range does not go from the start to the end of {}", size_name()));
        positions_.define_along(*along, *begin, *end);
        flow_.sweeps[&stmt] = {static_cast<std::size_t>(along - ranges.begin()), end->rate};
        spans_[&stmt] = {*begin, *end};

        Uses& uses = uses_[&stmt];
        note(along->begin, uses);
        note(along->end, uses);
        if (!uses.accesses.empty()) refuse_wait("its range depends on the stream");
        uses.length = false;
        uses.seen.clear();
        for (auto range = ranges.begin(); range != ranges.end(); ++range) {
            if (range == along) continue;
            note(range->begin, uses);
            note(range->end, uses);
            positions_.define(*range);
        }
        walk(*blocks_of(stmt).front(), [&](const Stmt& inner) { note_in_sweep(inner, uses); });
        for (const Access& access : uses.accesses) {
            if (access.at.base == Base::End)
                refuse_wait(fmt::format("it uses the last entries of '{}'", kernel_[access.var].name), access.site);
        }
        if (uses.length && !knows_length_)
            refuse_wait(fmt::format("it uses {}, and the length of this input is known only then", size_name()));
        return true;
    }

    void note_in_sweep(const Stmt& stmt, Uses& uses) {
        note(stmt, uses);
        if (const auto* let = as<Let>(stmt)) positions_.define(*let);
        for (const Range& range : ranges_of(stmt)) positions_.define(range);
        const auto* declared = as<Declare>(stmt);
        const auto* copy = as<Copy>(stmt);
        if (copy != nullptr) uses.vars.emplace(copy->from, SiteId{});
        const VarId whole = declared != nullptr ? declared->var : copy != nullptr ? copy->from : VarId{};
        if (whole &&
            std::ranges::any_of(kernel_[whole].shape, [&](ExprId extent) { return positions_.reads_size(extent); }))
            refuse_wait(fmt::format("each of its cells has all of '{}'", kernel_[whole].name));
    }

    /// Carries a variable that the sweep in hand writes.
    Carry& carry_written(VarId var, Carry::Kind kind) {
        const std::size_t depth = anchor_of(var);
        const Stmt& anchor = *path_[depth];
        const Block& around = *blocks_of(anchor).front();
        const bool alone =
            prepare::stores_to(around, var).size() ==
                prepare::stores_to(*blocks_of(*path_.back()).front(), var).size() &&
            std::none_of(path_.begin() + static_cast<std::ptrdiff_t>(depth), path_.end() - 1,
                         [&](const Stmt* stmt) { return kind != Carry::Kind::Total && as<For>(*stmt) != nullptr; });
        if (as<Each>(anchor) != nullptr && (!alone || reads_of(kernel_, around).contains(var))) {
            refuse(fmt::format("the 'each' around it also uses '{}'; give that use a statement of its own",
                               kernel_[var].name));
        }
        return carry_of(var, kind, &anchor);
    }

    void carry_fixed(VarId var, const Stmt& stmt) {
        const Block& body = *blocks_of(stmt).front();
        const auto stores = prepare::stores_to(body, var);
        const Update update = stores.empty() ? Update::Set : stores.front()->update;
        bool copied = false;
        walk(body, [&](const Stmt& inner) { copied = copied || (as<Copy>(inner) && as<Copy>(inner)->to == var); });
        const bool accumulates =
            update != Update::Set && !copied && !uses_.at(&stmt).vars.contains(var) &&
            std::ranges::all_of(stores, [&](const Store* store) { return store->update == update; });
        // A `for` adds in order, and rounds as in one piece if it can just go on.
        const auto choice = totals_.try_emplace(
            {&stmt, var},
            accumulates && (as<Each>(stmt) != nullptr || late_.contains(var) || depths_.at(var) + 1 < path_.size()));
        const bool is_total = choice.first->second;
        if (!is_total && late_.contains(var))
            refuse_wait(fmt::format("it goes on from '{}', which is known only then", kernel_[var].name));
        if (choice.second) carry_written(var, is_total ? Carry::Kind::Total : Carry::Kind::State).update = update;
    }

    Margins margins_of_cells(const Stmt& stmt) {
        const Uses& uses = uses_.at(&stmt);
        const auto& [begin, end] = spans_.at(&stmt);
        Margins cells{begin.hi / end.rate, -end.lo / end.rate};
        if (uses.lag) raise(cells.lag, *uses.lag);
        for (const Access& access : uses.accesses) {
            const Streamed& array = flow_.arrays.at(access.var);
            if (access.at.base == Base::Start) {
                reach_head(access, false);
                continue;
            }
            const Fraction rate = array.extent.rate;
            cover_border(access, rate * begin.lo / end.rate + access.at.lo,
                         rate * (end.hi - 1) / end.rate + access.at.hi);
            // An Each's stores go on top of whatever is there, settled or not.
            const Margins under =
                access.load || as<For>(stmt) != nullptr ? array.margins : Margins{0, -array.extent.lo / rate};
            raise(cells.lag, under.lag + access.at.hi / rate);
            raise(cells.spoilt, under.spoilt - access.at.lo / rate);
            need_history(std::max(cells.lag, cells.spoilt), access.site);
        }
        return cells;
    }

    void visit_sweep(const Stmt& stmt) {
        ++stream_visits_;
        if (waiting() != nullptr) refuse_inside_wait();
        const Uses& uses = uses_.at(&stmt);
        for (const auto& [var, site] : uses.vars) {
            if (late_.contains(var))
                refuse_wait(fmt::format("it uses '{}', which is known only then", kernel_[var].name), site);
        }
        const Margins cells = margins_of_cells(stmt);
        flow_.sweeps.at(&stmt).visits.push_back(cells);
        // Every cell runs in some window in which it is right, even if only to see whether it fails.
        need_history(cells.spoilt + cells.lag, {});

        const Block& body = *blocks_of(stmt).front();
        const VarSet locals = locals_of(body);
        const bool in_order = as<For>(stmt) != nullptr;
        for (const VarId var : writes_of(body)) {
            if (locals.contains(var)) continue;
            if (!flow_.arrays.contains(var)) {
                carry_fixed(var, stmt);
                late_.insert(var);
            } else if (in_order) {
                const Margins& before = flow_.arrays.at(var).margins;
                carry_written(var, Carry::Kind::History).lags.push_back(before.lag);
                need_history(before.spoilt + before.lag, {});
            }
        }
        settle_turned_stores(cells);
        for (const Access& access : uses.accesses) {
            if (access.load) continue;
            Streamed& array = flow_.arrays.at(access.var);
            raise(array.margins.lag, cells.lag - access.at.lo / array.extent.rate);
            if (!in_order) raise(array.margins.spoilt, cells.spoilt + access.at.hi / array.extent.rate);
        }
    }

    const Kernel& kernel_;
    Positions positions_;
    bool knows_length_;
    Flow flow_;
    Fraction history_;
    Fraction warm_up_;

    std::vector<const Stmt*> path_;        ///< The statement in hand, after those around it.
    std::map<VarId, std::size_t> depths_;  ///< How many statements are around each declaration.
    VarSet late_;                          ///< The variables whose values are known only at the end.
    std::map<const Stmt*, Uses> uses_;
    std::map<const Stmt*, std::pair<Position, Position>> spans_;  ///< The bounds of each sweep.
    std::map<std::pair<const Stmt*, VarId>, bool> totals_;
    std::vector<std::tuple<const Access*, Fraction, Fraction>> turned_;
    std::int64_t visits_ = 0;
    std::int64_t stream_visits_ = 0;
};

}  // namespace

std::vector<Range> ranges_of(const Stmt& stmt) {
    if (const auto* loop = as<For>(stmt)) return {loop->range};
    const auto* each = as<Each>(stmt);
    return each != nullptr ? each->ranges : std::vector<Range>{};
}

Flow find_flow(const Call& call, VarId size, bool knows_length) {
    const auto find = [&](bool may_wait) {
        // A statement that turns out to wait at some turn of a loop waits at all of them.
        for (std::set<const Stmt*> at_end;;) {
            Flow flow = FlowFinder(call, size, knows_length, may_wait, at_end).run();
            if (flow.at_end == at_end) return flow;
            at_end = std::move(flow.at_end);
        }
    };
    try {
        return find(false);
    } catch (const Error&) {
        // A test such as `N > 3` is settled once that many entries have come. That delays results, so it comes second.
        return find(true);
    }
}

}  // namespace tegula::stream
