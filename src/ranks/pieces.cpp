#include "ranks/pieces.h"

#include <algorithm>

namespace tegula::ranks {

using namespace ir;

Pieces::Edge::Edge(const Layout& whole, std::size_t piece, const std::vector<Letter>& letters, driver::Machine& machine)
    : layout(whole, piece, letters),
      dimension(letters.front().dimension),
      variables(layout, machine),
      job(machine, local_call(layout, whole.division().pieces[piece], whole.division().pieces[piece].turns,
                              arrays_in(letters))) {}

Pieces::Pieces(Variables& variables, driver::Machine& machine, network::Communicator& network, bool overlaps)
    : variables_(variables), layout_(variables.layout()), machine_(machine), network_(network), overlaps_(overlaps) {}

LocalJob& Pieces::job_for(std::size_t piece, std::int64_t turns) {
    if (const auto found = jobs_.find({piece, turns}); found != jobs_.end()) return found->second;
    const Piece& source = layout_.division().pieces[piece];
    LocalJob& job = jobs_.try_emplace({piece, turns}, machine_, local_call(layout_, source, turns, source.live_after))
                        .first->second;
    compiled_ = compiled_ || (job.job && job.job->compiled());
    return job;
}

Exchange& Pieces::exchange_for(std::size_t piece) {
    return exchanges_.try_emplace(piece, layout_, piece, network_, machine_.backend()).first->second;
}

std::list<Pieces::Edge>& Pieces::edges_for(std::size_t piece) {
    if (const auto found = edges_.find(piece); found != edges_.end()) return found->second;
    std::list<Edge> edges;
    for (const auto& letters :
         by_dimension(exchange_for(piece).departures(), layout_.division().pieces[piece].writes)) {
        const Edge& edge = edges.emplace_back(layout_, piece, letters, machine_);
        compiled_ = compiled_ || (edge.job.job && edge.job.job->compiled());
    }
    return edges_[piece] = std::move(edges);
}

void Pieces::prepare(std::size_t piece, std::uint64_t turns) {
    const Piece& source = layout_.division().pieces[piece];
    if (source.renames()) return;
    exchange_for(piece);
    if (source.loop == nullptr) job_for(piece, 0);
    if (source.loop == nullptr || turns == 0) return;
    const auto chunk = static_cast<std::uint64_t>(source.turns);
    if (turns >= chunk) job_for(piece, source.turns);
    if (turns % chunk > 0) job_for(piece, static_cast<std::int64_t>(turns % chunk));
    if (turns > chunk && overlaps_) edges_for(piece);
}

void Pieces::reset() {
    filled_for_.clear();
    started_.clear();
    for (auto& [piece, edges] : edges_) {
        for (Edge& edge : edges) edge.variables = {edge.layout, machine_};
    }
}

void Pieces::rename(const Piece& piece) {
    for (const Piece::Item& item : piece.items) {
        if (const auto* declare = as<Declare>(*item.stmt)) variables_.forget(declare->var);
        if (const auto* copy = as<Copy>(*item.stmt)) variables_.set(copy->to, variables_.array(copy->from));
    }
}

void Pieces::send_early(std::size_t piece, const VarSet& arrays) {
    const Piece& source = layout_.division().pieces[piece];
    const Kernel& kernel = layout_.division().survey->kernel();
    Exchange& exchange = exchange_for(piece);
    exchange.expect(arrays);
    for (Edge& edge : edges_for(piece)) {
        const LocalCall& local = edge.job.local;
        VarSet unchanged;
        edge.variables.set(local.counter, variables_.scalar(local.counter));
        for (const auto& [var, name] : local.arguments) {
            if (var == local.first) continue;
            if (!source.writes.contains(var)) unchanged.insert(var);
            if (kernel[var].shape.empty()) {
                edge.variables.set(var, variables_.scalar(var));
            } else if (!layout_.division().is_cut(var)) {
                edge.variables.set(var, variables_.array(var));
            } else if (!edge.variables.has(var)) {
                edge.variables.set(var, edge.variables.allocate(var));
                const Holder copy = edge.variables.holder(var);
                copy_cells(machine_.backend(), copy, variables_.holder(var), copy.cells, element_bytes(kernel[var]));
            }
        }
        edge.variables.run(edge.job, unchanged, {});
        const auto newest = [&](VarId var) {
            return (local.results.contains(var) ? edge.variables : variables_).holder(var);
        };
        exchange.send(arrays, newest, edge.dimension);
        edge.variables.keep_only(unchanged);
    }
}

void Pieces::run(std::size_t piece, std::int64_t turns, bool goes_on, const driver::Progress& progress) {
    const Piece& source = layout_.division().pieces[piece];
    const auto touch_all = [&] { std::ranges::for_each(source.writes, [&](VarId var) { touch(var); }); };
    if (source.renames()) {
        rename(source);
        return touch_all();
    }
    Exchange& exchange = exchange_for(piece);
    const auto holder = [&](VarId var) { return variables_.holder(var); };
    const bool is_first = started_.insert(piece).second;
    VarSet stale;
    VarSet next;
    for (const VarId array : exchange.arrays()) {
        if (filled_for_[array].insert(piece).second && !(is_first && source.starts_whole.contains(array)))
            stale.insert(array);
        if (overlaps_ && goes_on && turns == source.turns && source.writes.contains(array)) next.insert(array);
    }
    if (!stale.empty()) {
        exchange.expect(stale, holder);
        exchange.send(stale, holder);
        exchange.finish(stale, holder);
    }
    if (!next.empty()) send_early(piece, next);
    variables_.run(job_for(piece, turns), source.live_after, [&](double done) {
        network_.progress();
        if (progress) progress(done);
    });
    touch_all();
    if (!next.empty()) exchange.finish(next, holder);
    for (const VarId array : next) filled_for_[array].insert(piece);
    if (const auto edges = edges_.find(piece); edges != edges_.end() && !goes_on) {
        for (Edge& edge : edges->second) edge.variables = {edge.layout, machine_};
    }
}

}  // namespace tegula::ranks
