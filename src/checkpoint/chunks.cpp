#include "checkpoint/chunks.h"

#include <algorithm>
#include <utility>

#include "checkpoint/pace.h"
#include "checkpoint/pieces.h"
#include "driver/machine.h"
#include "driver/planned.h"
#include "ir/fold.h"

namespace tegula::checkpoint {

using prepare::Wide;

class ChunkedRun::State {
public:
    State(Keeper& keeper, const driver::Options& options)
        : machine(driver::Machine::open(options)),
          keeper_(keeper),
          pieces_(take_arguments(keeper.take_call()), keeper.loops()) {
        for (const Pieces::Piece& piece : pieces_.list()) {
            Ready& ready = ready_.emplace_back();
            if (piece.loop == nullptr) {
                ready.chunk.outlined = pieces_.statements(piece);
                compile(ready);
            } else if (const auto course = course_of(*piece.loop); course && course->left() > 0) {
                plan_loop(piece, *course, ready);
            }
        }
    }

    NamedArrays run(const driver::Progress& progress) {
        const auto loops = static_cast<double>(pieces_.list().size() -
                                               std::ranges::count(pieces_.list(), nullptr, &Pieces::Piece::loop));
        double done = 0;
        for (std::size_t i = 0; i < ready_.size(); ++i) {
            const Pieces::Piece& piece = pieces_.list()[i];
            if (piece.loop == nullptr) {
                run_job(ready_[i], piece.live_after, {});
            } else {
                run_loop(piece, ready_[i], [&](double share) {
                    if (progress) progress((done + share) / loops);
                });
                ++done;
            }
            ready_[i] = {};
            std::erase_if(arrays_, [&](const auto& entry) { return !piece.live_after.contains(entry.first); });
        }
        NamedArrays results;
        for (const ir::Result& result : pieces_.call().kernel.results) results[result.name] = on_host(result.var);
        return results;
    }

    std::shared_ptr<driver::Machine> machine;
    bool compiled = false;
    std::vector<plan::DroppedPin> dropped_pins;

private:
    /// A piece, ready to run.
    struct Ready {
        Pieces::Chunk chunk;
        std::unique_ptr<driver::ResidentJob> job;
        std::int64_t turns = 0;
        Pace pace;
    };

    /// Moves the arrays to the machine, which lets go of each after its last use.
    ir::Call take_arguments(ir::Call call) {
        for (const ir::VarId input : call.kernel.inputs) {
            const std::string& name = call.kernel[input].name;
            Array& argument = call.arguments.at(name);
            if (call.kernel[input].shape.empty()) {
                scalars_[input] = argument.at(0);
                continue;
            }
            if (keeper_.is_saved(name))
                keeper_.read_saved(name, as_part(argument = Array::zeros(argument.type, argument.shape, name)));
            arrays_[input] = machine->upload(argument, "'" + name + "'");
            argument.data.reset();
        }
        return call;
    }

    /// Nothing if a piece that has yet to run gives a bound.
    std::optional<Course> course_of(const ir::For& loop) const {
        const ir::Lookup lookup = [&](const ir::Expr& leaf, std::span<const Scalar>) {
            const auto found = scalars_.find(leaf.var);
            return found == scalars_.end() ? std::nullopt : std::optional(found->second);
        };
        const auto bound = [&](ir::ExprId expr) {
            const auto known = ir::known_value(pieces_.call().kernel, pieces_.call().arguments, expr);
            return known ? known : ir::evaluate(pieces_.call().kernel, expr, lookup);
        };
        const auto begin = bound(loop.range.begin);
        const auto end = bound(loop.range.end);
        return begin && end ? std::optional(Course{begin->as_int(), end->as_int(), loop.range.step}) : std::nullopt;
    }

    void compile(Ready& ready) {
        ready.job.reset();
        ready.job = machine->prepare(ready.chunk.outlined.call);
        compiled = compiled || ready.job->compiled();
    }

    /// A chunk that may start at any turn of the whole course.
    Pieces::Chunk chunk_of(const Pieces::Piece& piece, const Course& whole, std::int64_t turns) const {
        const std::int64_t last = whole.after(whole.left() - turns);
        return pieces_.turns(piece, turns, std::min(whole.next, last), std::max(whole.next, last));
    }

    void set_turns(const Pieces::Piece& piece, const Course& whole, Wide turns, Ready& ready) {
        if (turns == ready.turns) return;
        ready.turns = static_cast<std::int64_t>(turns);
        ready.chunk = chunk_of(piece, whole, ready.turns);
        compile(ready);
    }

    void plan_loop(const Pieces::Piece& piece, const Course& whole, Ready& ready) {
        if (machine->target() != driver::Target::Interp) {
            // A plan for this many turns shows the depth that suits the loop.
            constexpr std::int64_t trial_turns = 1024;
            const auto turns = static_cast<std::int64_t>(std::min<Wide>(whole.left(), trial_turns));
            const plan::Report report = driver::Planned(chunk_of(piece, whole, turns).outlined.call, machine->device(),
                                                        machine->options().schedule, {.with_rivals = false})
                                            .plan.report;
            ready.pace.turn_seconds = report.predicted_seconds / static_cast<double>(turns);
            for (const plan::KernelReport& kernel : report.kernels) {
                // One that starts at every turn tiles an inner loop.
                if (kernel.launches < turns) ready.pace.depth = std::max<std::int64_t>(ready.pace.depth, kernel.depth);
            }
            dropped_pins.insert(dropped_pins.end(), report.dropped_pins.begin(), report.dropped_pins.end());
        }
        set_turns(piece, whole, std::min<Wide>(whole.left(), ready.pace.turns(keeper_.interval())), ready);
    }

    void run_loop(const Pieces::Piece& piece, Ready& ready, const driver::Progress& progress) {
        const Course whole = course_of(*piece.loop).value();
        if (!ready.job && whole.left() > 0) plan_loop(piece, whole, ready);
        for (Course course = whole; course.left() > 0;) {
            // Each change costs a plan, so a chunk may be rather too long.
            const std::int64_t wanted = ready.pace.turns(keeper_.interval());
            const Wide turns = wanted > ready.turns || 2 * wanted < ready.turns
                                   ? std::min<Wide>(wanted, Wide{16} * ready.turns)
                                   : ready.turns;
            set_turns(piece, whole, std::min(turns, course.left()), ready);

            const auto taken = static_cast<double>(whole.left() - course.left());
            scalars_[ready.chunk.first] = Scalar::integer(Type::I64, course.next);
            const auto start = std::chrono::steady_clock::now();
            run_job(ready, piece.live_between, [&](double share) {
                progress((taken + share * static_cast<double>(ready.turns)) / static_cast<double>(whole.left()));
            });
            const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
            ready.pace.turn_seconds = time.count() / static_cast<double>(ready.turns);

            const bool broke = ready.chunk.broke && scalars_.at(ready.chunk.broke).bits != 0;
            course.next = broke ? course.end : course.after(ready.turns);
            keeper_.pause(piece.loop->range.var, course.next, course.end,
                          [&](ir::VarId var) { return as_part(on_host(var)); });
        }
    }

    void run_job(Ready& ready, const ir::VarSet& live_after, const driver::Progress& progress) {
        const ir::Outlined& outlined = ready.chunk.outlined;
        const ir::Kernel& kernel = outlined.call.kernel;
        driver::ResidentJob& job = *ready.job;
        for (const auto& [var, name] : outlined.arguments) {
            // An argument's memory is the caller's.
            const bool is_argument =
                var.index < pieces_.call().kernel.var_count() && pieces_.call().kernel[var].role == ir::Role::Input;
            if (kernel[var].shape.empty()) {
                job.set_float(name, scalars_.at(var));
            } else if (!is_argument && (outlined.results.contains(var) || !live_after.contains(var))) {
                job.give_argument(name, std::move(arrays_.at(var)));
            } else {
                job.lend_argument(name, arrays_.at(var));
            }
        }
        job.run(progress);
        for (const auto& [var, name] : outlined.results) {
            driver::Value value = job.take_result(name);
            if (kernel[var].shape.empty()) {
                scalars_[var] = machine->download(value).at(0);
            } else {
                arrays_[var] = std::move(value);
            }
        }
        job.release();
    }

    Array on_host(ir::VarId var) {
        return pieces_.call().kernel[var].shape.empty() ? Array::of(scalars_.at(var))
                                                        : machine->download(arrays_.at(var));
    }

    Keeper& keeper_;
    std::map<ir::VarId, driver::Value> arrays_;
    std::map<ir::VarId, Scalar> scalars_;
    Pieces pieces_;
    std::vector<Ready> ready_;
};

ChunkedRun::ChunkedRun(Keeper& keeper, const driver::Options& options)
    : state_(std::make_unique<State>(keeper, options)) {}
ChunkedRun::~ChunkedRun() = default;

NamedArrays ChunkedRun::run(const driver::Progress& progress) { return state_->run(progress); }
driver::Target ChunkedRun::target() const { return state_->machine->target(); }
bool ChunkedRun::compiled() const { return state_->compiled; }
std::vector<plan::DroppedPin> ChunkedRun::dropped_pins() const { return state_->dropped_pins; }

}  // namespace tegula::checkpoint
