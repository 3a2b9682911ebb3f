#include "ranks/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ranks/join.h"
#include "ranks/pieces.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// A loop that needs no exchange can still pause this often.
constexpr std::int64_t turns_between_pauses = 256;
/// In reports of progress, an outermost loop counts for this many other steps.
constexpr double loop_weight = 100;

std::uint64_t count_turns(std::int64_t begin, std::int64_t end, std::int64_t step) {
    const prepare::Wide span = step > 0 ? prepare::Wide{end} - begin : prepare::Wide{begin} - end;
    const prepare::Wide stride = step > 0 ? prepare::Wide{step} : -prepare::Wide{step};
    return span <= 0 ? 0 : static_cast<std::uint64_t>((span - 1) / stride + 1);
}

}  // namespace

class Runner::State {
public:
    State(const Split& split, const Choice& choice, network::Communicator& network, const driver::Options& options,
          const std::optional<Resumption>& resumption)
        : resumption_(resumption),
          division_(split.survey(), choice, resumption),
          kernel_(split.survey()->kernel()),
          network_(network),
          layout_(division_, network.rank()),
          machine_(driver::Machine::open(options)),
          parameters_(layout_, *machine_),
          variables_(layout_, *machine_),
          pieces_(variables_, *machine_, network, choice.overlaps) {
        std::vector<std::int64_t> last = choice.grid;
        for (std::int64_t& part : last) --part;
        if (division_.rank_of(last) + 1 != network.size()) internal_error("a grid does not match the number of ranks");
        machine_->pool().set_slack(driver::Pool::least_slack);
        prepare(division_.steps);
    }

    Part parameter(const std::string& name) {
        const VarId var = input_named(name);
        parameters_.forget(var);
        Part part = part_of(var, layout_.window(var));
        if (machine_->backend().shares_host_memory()) {
            parameters_.set(var, parameters_.allocate(var));
            part.values = parameters_.on_host(var);
        } else {
            part.values =
                Array::zeros(part.values.type, part.values.shape, fmt::format("this rank's part of '{}'", name));
            to_upload_[var] = part.values;
        }
        return part;
    }

    void set_parameter(const std::string& name, const Array& whole) {
        const Part part = parameter(name);
        if (whole.type != part.values.type || whole.shape != part.whole) {
            throw Error(fmt::format("'{}' must be {}, but is {}", name, format_type(part.values.type, part.whole),
                                    format_type(whole.type, whole.shape)));
        }
        Region all;
        for (const std::int64_t extent : whole.shape) all.emplace_back(Span{0, extent});
        copy_cells(machine_->backend(), {part.values.data.get(), part.region, true}, {whole.data.get(), all, true},
                   part.region, byte_size(whole.type));
    }

    void run(const driver::Progress& progress, bool keeps_parameters, const Pause& pause, const Restore& restore) {
        variables_ = {layout_, *machine_};
        pieces_.reset();
        gather_parameters();
        variables_ = parameters_;
        if (!keeps_parameters) parameters_ = {layout_, *machine_};

        const auto weight = [&](const Step& step) { return loop_of(step) != nullptr ? loop_weight : 1; };
        double total = 0;
        double done = 0;
        for (const Step& step : division_.steps) total += weight(step);
        for (const Step& step : division_.steps) {
            const auto number = static_cast<std::size_t>(&step - division_.steps.data());
            if (resumption_ && number == division_.earlier_steps) restore_state(restore);
            Watch watch{number >= division_.earlier_steps ? &pause : nullptr};
            if (progress) watch.progress = [&](double part) { progress((done + part * weight(step)) / total); };
            perform(step, watch);
            done += weight(step);
        }
        machine_->backend().finish();
    }

    VarSet loops_without_pauses() const {
        VarSet counters;
        for (const Stmt& stmt : kernel_.body) {
            const auto* loop = as<For>(stmt);
            if (loop == nullptr) continue;
            if (is_resumed(*loop)) {
                counters.clear();
                continue;
            }
            const auto turns = known_turns(*loop);
            const auto pauses = [&](const Step& step) {
                return loop_of(step) == loop && (!turns || std::cmp_greater(*turns, chunk_of(step, true)));
            };
            if (turns != 0 && std::ranges::none_of(division_.steps, pauses)) counters.insert(loop->range.var);
        }
        return counters;
    }

    Part result(const std::string& name) {
        const auto found = std::ranges::find(kernel_.results, name, &Result::name);
        if (found == kernel_.results.end())
            throw UsageError(fmt::format("kernel '{}' has no result '{}'", kernel_.name, name));
        machine_->pool().trim(0);
        return own_part(found->var, variables_);
    }

    driver::Target target() const { return machine_->target(); }
    bool compiled() const { return pieces_.compiled(); }

private:
    /// Who hears of an outermost step as it goes.
    struct Watch {
        const Pause* pause = nullptr;
        driver::Progress progress;
    };
    enum class Flow : std::uint8_t { Next, Break };

    VarId input_named(const std::string& name) const {
        for (const VarId var : kernel_.inputs) {
            if (kernel_[var].name == name && !kernel_[var].shape.empty()) return var;
        }
        throw UsageError(fmt::format("kernel '{}' has no array parameter '{}'", kernel_.name, name));
    }

    void gather_parameters() {
        for (const VarId var : kernel_.inputs) {
            const std::string& name = kernel_[var].name;
            if (kernel_[var].shape.empty() || parameters_.has(var) || to_upload_.contains(var)) continue;
            const Array& given = division_.survey->call.arguments.at(name);
            if (!given.data && given.size() > 0)
                throw UsageError(fmt::format("kernel '{}' needs a value for '{}'", kernel_.name, name));
            set_parameter(name, given);
        }
        for (; !to_upload_.empty(); to_upload_.erase(to_upload_.begin()))
            parameters_.set(to_upload_.begin()->first, to_upload_.begin()->second);
    }

    void restore_state(const Restore& restore) {
        variables_.keep_only(division_.kept);
        for (const VarId var : division_.restored) {
            Part part = part_of(var, layout_.window(var));
            const bool is_in_place = !kernel_[var].shape.empty() && machine_->backend().shares_host_memory();
            if (is_in_place) variables_.set(var, variables_.allocate(var));
            part.values = is_in_place ? variables_.on_host(var)
                                      : Array::zeros(part.values.type, part.values.shape,
                                                     fmt::format("this rank's part of '{}'", kernel_[var].name));
            restore(var, part);
            if (!is_in_place) variables_.set(var, part.values);
            pieces_.touch(var);
        }
    }

    /// With no values yet.
    Part part_of(VarId var, Region region) const {
        const Array outline = outline_of(kernel_, division_.survey->call.arguments, var);
        const bool is_copy = std::ranges::any_of(division_.cut, [&](std::size_t dimension) {
            return !division_.survey->dimensions[dimension].arrays.contains(var) && layout_.parts()[dimension] > 0;
        });
        const Shape shape = shape_of(region);
        return {outline.shape, std::move(region), {outline.type, shape}, is_copy};
    }

    Part own_part(VarId var, Variables& variables) const {
        Part part = part_of(var, layout_.own(var));
        const Region window = layout_.window(var);
        const auto start = start_of_run(window, part.region);
        if (window == part.region) {
            part.values = variables.on_host(var);
        } else if (start && machine_->backend().shares_host_memory() && part.values.size() > 0) {
            const Array held = variables.on_host(var);
            part.values.data = {held.data, held.data.get() + *start * byte_size(held.type)};
        } else {
            part.values = Array::zeros(part.values.type, part.values.shape,
                                       fmt::format("this rank's part of '{}'", kernel_[var].name));
            copy_cells(machine_->backend(), {part.values.data.get(), part.region, true}, variables.holder(var),
                       part.region, byte_size(part.values.type));
        }
        return part;
    }

    const For* loop_of(const Step& step) const {
        if (const auto* loop = std::get_if<Step::Loop>(&step.node)) return loop->loop;
        const auto* run = std::get_if<Step::Run>(&step.node);
        return run != nullptr ? division_.pieces[run->piece].loop : nullptr;
    }

    bool is_resumed(const For& loop) const { return resumption_ && loop.range.var == resumption_->counter; }

    std::optional<Scalar> known(ExprId expr) const {
        return known_value(kernel_, division_.survey->call.arguments, expr);
    }

    std::optional<std::uint64_t> known_turns(const For& loop) const {
        if (is_resumed(loop)) return count_turns(resumption_->next, resumption_->end, loop.range.step);
        const auto begin = known(loop.range.begin);
        const auto end = known(loop.range.end);
        if (!begin || !end) return std::nullopt;
        return count_turns(begin->as_int(), end->as_int(), loop.range.step);
    }

    /// The most turns of a loop that run at once.
    std::int64_t chunk_of(const Step& loop, bool pauses) const {
        const auto* run = std::get_if<Step::Run>(&loop.node);
        const std::int64_t turns = run != nullptr ? division_.pieces[run->piece].turns : 1;
        return pauses && turns == far_away ? turns_between_pauses : turns;
    }

    void prepare(const Steps& steps) {
        for (const Step& step : steps) {
            const For* loop = loop_of(step);
            if (const auto* run = std::get_if<Step::Run>(&step.node))
                pieces_.prepare(run->piece, loop != nullptr ? known_turns(*loop).value_or(0) : 0);
            if (const auto* inner = std::get_if<Step::Loop>(&step.node)) {
                const bool never_turns = loop != nullptr && known_turns(*loop).value_or(1) == 0;
                if (!never_turns) prepare(inner->body);
            }
            if (const auto* branch = std::get_if<Step::Branch>(&step.node)) {
                const auto taken = known(branch->condition);
                if (!taken || taken->bits != 0) prepare(branch->then);
                if (!taken || taken->bits == 0) prepare(branch->otherwise);
            }
        }
    }

    /// Ranks may round the same formula differently, so the first one's value counts for all.
    Scalar agree_on(ExprId expr) {
        const Array value = Array::of(variables_.evaluate(expr));
        if (!division_.is_agreed(expr)) network_.broadcast(0, {value.data, static_cast<std::size_t>(value.bytes())});
        return value.at(0);
    }

    void join_totals(const std::vector<Total>& totals, Variables& variables) {
        std::map<std::vector<std::size_t>, std::vector<Total>> groups;
        for (const Total& total : totals) groups[total.dimensions].push_back(total);
        for (const auto& [dimensions, group] : groups) {
            std::vector<Contribution> shares;
            for (const Total& total : group) shares.push_back({variables.on_host(total.var), total.update});
            const std::vector<Array> joined = join(division_, dimensions, std::exchange(shares, {}), network_);
            for (std::size_t i = 0; i < group.size(); ++i) variables.set(group[i].var, joined[i]);
        }
    }

    /// The variable as it would be if the program ended here.
    Part saved_part(VarId var, const Step& loop) {
        const auto open = std::ranges::find(loop.open, var, &Total::var);
        if (open == loop.open.end()) return own_part(var, variables_);
        Variables joined = variables_;
        join_totals({*open}, joined);
        return own_part(var, joined);
    }

    void perform_loop(const Step& step, const Watch& watch) {
        const Range& range = loop_of(step)->range;
        const auto* run = std::get_if<Step::Run>(&step.node);
        const bool pauses = watch.pause != nullptr && *watch.pause;
        const std::int64_t chunk = chunk_of(step, pauses);
        const bool resumes = is_resumed(*loop_of(step));
        std::int64_t next = resumes ? resumption_->next : agree_on(range.begin).as_int();
        const std::int64_t end = resumes ? resumption_->end : agree_on(range.end).as_int();
        const std::uint64_t count = count_turns(next, end, range.step);
        for (std::uint64_t done = 0; done < count;) {
            const auto turns = static_cast<std::int64_t>(std::min<std::uint64_t>(chunk, count - done));
            const auto report = [&](double part) {
                if (watch.progress)
                    watch.progress((static_cast<double>(done) + part * static_cast<double>(turns)) /
                                   static_cast<double>(count));
            };
            report(0);
            variables_.set(range.var, Scalar::integer(Type::I64, next));
            if (run != nullptr) {
                pieces_.run(run->piece, turns, done + turns < count, report);
            } else if (perform(std::get<Step::Loop>(step.node).body) == Flow::Break) {
                return;
            }
            if ((done += turns) == count) return;
            next = static_cast<std::int64_t>(next + prepare::Wide{turns} * range.step);
            if (pauses) (*watch.pause)(range.var, next, end, [&](VarId var) { return saved_part(var, step); });
        }
    }

    Flow perform(const Steps& steps) {
        for (const Step& step : steps) {
            if (perform(step, {}) == Flow::Break) return Flow::Break;
        }
        return Flow::Next;
    }

    Flow perform(const Step& step, const Watch& watch) {
        if (std::holds_alternative<Break>(step.node)) return Flow::Break;
        if (loop_of(step) != nullptr) {
            perform_loop(step, watch);
        } else if (const auto* run = std::get_if<Step::Run>(&step.node)) {
            pieces_.run(run->piece, 0, false, watch.progress);
        } else if (const auto* totals = std::get_if<Step::Join>(&step.node)) {
            join_totals(totals->totals, variables_);
            for (const Total& total : totals->totals) pieces_.touch(total.var);
        } else {
            const auto& branch = std::get<Step::Branch>(step.node);
            if (perform(agree_on(branch.condition).bits != 0 ? branch.then : branch.otherwise) == Flow::Break)
                return Flow::Break;
        }
        variables_.keep_only(step.live_after);
        return Flow::Next;
    }

    std::optional<Resumption> resumption_;
    Division division_;
    const Kernel& kernel_;
    network::Communicator& network_;
    Layout layout_;
    std::shared_ptr<driver::Machine> machine_;
    std::map<VarId, Array> to_upload_;
    Variables parameters_;
    Variables variables_;
    Pieces pieces_;
};

Runner::Runner(const Split& split, const Choice& choice, network::Communicator& network, const driver::Options& options,
               const std::optional<Resumption>& resumption)
    : state_(std::make_unique<State>(split, choice, network, options, resumption)) {}

Runner::~Runner() = default;

Part Runner::parameter(const std::string& name) { return state_->parameter(name); }
void Runner::set_parameter(const std::string& name, const Array& whole) { state_->set_parameter(name, whole); }

void Runner::run(const driver::Progress& progress, bool keeps_parameters, const Pause& pause, const Restore& restore) {
    state_->run(progress, keeps_parameters, pause, restore);
}

VarSet Runner::loops_without_pauses() const { return state_->loops_without_pauses(); }
Part Runner::result(const std::string& name) { return state_->result(name); }
driver::Target Runner::target() const { return state_->target(); }
bool Runner::compiled() const { return state_->compiled(); }

}  // namespace tegula::ranks
