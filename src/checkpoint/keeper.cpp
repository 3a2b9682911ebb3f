#include "checkpoint/keeper.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <utility>

#include "cluster/runs.h"
#include "network/file.h"
#include "network/values.h"

namespace tegula::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little, "arrays are saved as they lie in memory");

constexpr double usual_interval = 60;
constexpr double usual_work_per_save = 20;
/// Ranks confer about this often, which bounds how late they hear of a signal.
constexpr double conferring_seconds = 0.05;

double seconds_from(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Calls `move` with the position in the file, the memory and the length of each run of a part's cells.
template <class Move>
void each_run(const ranks::Part& part, std::int64_t offset, const Move& move) {
    const int size = byte_size(part.values.type);
    std::byte* memory = part.values.data.get();
    cluster::Runs runs(part.whole, part.region);
    for (ranks::Span run = runs.next(); !run.empty(); run = runs.next()) {
        move(offset + run.begin * size, memory, run.size() * size);
        memory += run.size() * size;
    }
}

/// Empty if there is no such file.
std::string header_in(const std::filesystem::path& path) {
    std::error_code error;
    if (!std::filesystem::exists(std::filesystem::symlink_status(path, error))) return "";
    if (!std::filesystem::is_regular_file(path, error)) throw Unusable{"is not a checkpoint"};
    std::ifstream file(path, std::ios::binary);
    if (!file) throw Error(fmt::format("cannot read '{}': {}", path.string(), std::strerror(errno)));
    return read_header(file);
}

}  // namespace

template <class Value>
std::vector<Value> Keeper::from_all(const Value& mine) {
    return settings_.network != nullptr ? network::all_gather_values(*settings_.network, mine) : std::vector{mine};
}

std::string Keeper::from_first(const std::string& text) {
    return settings_.network != nullptr ? settings_.network->broadcast_text(0, text) : text;
}

Keeper::Keeper(Timeline timeline, Settings settings)
    : settings_(std::move(settings)), loops_(timeline.loops), file_(checkpoint_in(settings_.folder)) {
    for (const OuterLoop& loop : loops_) {
        for (const auto& [name, var] : loop.state)
            outlines_[var] = ir::outline_of(timeline.call.kernel, timeline.call.arguments, var);
    }
    if (settings_.network == nullptr || settings_.network->rank() == 0)
        folder_.emplace(settings_.folder, settings_.warn);
    try {
        const std::string lines = from_first(folder_ ? header_in(file_) : "");
        origin_ = origin_of(timeline.call);
        if (lines.empty()) {
            call_ = std::move(timeline.call);
        } else {
            resume(timeline, lines);
        }
    } catch (const Unusable& unusable) {
        throw Error(fmt::format("'{}' {}; to start afresh, give another folder or delete that file", file_.string(),
                                unusable.reason));
    }
    saved_at_ = Clock::now();
}

std::uint64_t Keeper::digest_between_ranks(const Array& outline, const Fill& fill) {
    const network::Communicator* network = settings_.network;
    std::uint64_t digest = 0;
    for (const std::uint64_t share :
         from_all(network != nullptr ? digest_of_slabs(outline, fill, network->rank(), network->size())
                                     : digest_of_slabs(outline, fill, 0, 1)))
        digest += share;
    return digest;
}

Origin Keeper::origin_of(const ir::Call& call) {
    Origin origin{call.kernel.name, digest_of(settings_.source), settings_.borders};
    for (const ir::VarId input : call.kernel.inputs) {
        const std::string& name = call.kernel[input].name;
        const Array& value = call.arguments.at(name);
        if (call.kernel[input].shape.empty()) {
            origin.inputs[name] = to_string(value.at(0));
            continue;
        }
        const Fill fill = [&](const ranks::Part& part) { settings_.read_argument(name, part); };
        const std::uint64_t digest = value.data ? digest_of(as_part(value)) : digest_between_ranks(value, fill);
        origin.inputs[name] = fmt::format("{} #{}", format_type(value.type, value.shape), format_digest(digest));
    }
    return origin;
}

void Keeper::resume(const Timeline& timeline, const std::string& header_lines) {
    const Header header = decode(header_lines);
    if (const std::string how = difference(header.origin, origin_); !how.empty()) throw Unusable{"is from " + how};
    const auto loop = std::ranges::find(loops_, header.loop, &OuterLoop::name);
    const auto is_wanted = [&](const Header::Variable& variable) {
        if (!loop->state.contains(variable.name)) return false;
        const Array& wanted = outlines_.at(loop->state.at(variable.name));
        return wanted.type == variable.outline.type && wanted.shape == variable.outline.shape;
    };
    if (loop == loops_.end() || loop->state.size() != header.state.size() ||
        !std::ranges::all_of(header.state, is_wanted))
        throw Unusable{"is from a release of Tegula in which this program keeps other variables"};

    const std::vector<std::int64_t> offsets = offsets_of(header, std::ssize(header_lines));
    std::error_code error;
    if (const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(file_, error));
        !error && bytes != offsets.back())
        throw Unusable{fmt::format("is damaged: it has {} bytes rather than {}", bytes, offsets.back())};
    call_ = remainder(timeline, *loop, header.next, header.end);
    for (std::size_t i = 0; i < header.state.size(); ++i) {
        const Header::Variable& variable = header.state[i];
        const std::string parameter = saved_parameter(variable.name);
        saved_[parameter] = offsets[i];
        const Fill fill = [&](const ranks::Part& part) { read_saved(parameter, part); };
        if (digest_between_ranks(variable.outline, fill) != variable.digest)
            throw Unusable{fmt::format("is damaged: the values of '{}' fail their check", variable.name)};
        if (!variable.outline.shape.empty()) continue;
        fill(as_part(call_.arguments[parameter] = Array::zeros(variable.outline.type, {})));
    }
    ranks::Resumption place{loop->counter, header.next, header.end};
    for (const auto& [name, var] : loop->state) {
        place.state.insert(var);
        parameters_[var] = saved_parameter(name);
    }
    if (settings_.network != nullptr) resumed_ = {timeline.call, std::move(place)};
    if (settings_.note)
        settings_.note(fmt::format("resuming from '{}' at {} = {}", file_.string(), header.loop, header.next));
}

void Keeper::read_saved(const std::string& parameter, const ranks::Part& part) const try {
    const std::unique_ptr<network::File> file = network::open_plainly(file_, network::Access::Read);
    each_run(part, saved_.at(parameter),
             [&](std::int64_t position, std::byte* to, std::int64_t bytes) { file->read_at(position, to, bytes); });
} catch (const network::FileError& error) {
    throw Error(fmt::format("cannot read '{}': {}", file_.string(), error.what()));
}

void Keeper::warn(const std::string& message) const {
    if (folder_ && settings_.warn) settings_.warn(message);
}

double Keeper::interval() const {
    return settings_.seconds.value_or(std::max(usual_interval, usual_work_per_save * saving_seconds_));
}

void Keeper::pause(ir::VarId counter, std::int64_t next, std::int64_t end, const PartOf& part_of) {
    if (std::exchange(last_counter_, counter) != counter) stride_ = 1;
    if (++pauses_ < stride_) return;
    const auto loop = std::ranges::find(loops_, counter, &OuterLoop::counter);
    if (loop == loops_.end()) return;

    struct Opinion {
        std::int64_t stride;
        std::int32_t is_due;
        std::int32_t is_stopping;
    };
    const bool is_soon =
        settings_.network != nullptr && seconds_from(conferred_at_) < std::min(conferring_seconds, interval()) / 2;
    const bool is_late = seconds_from(conferred_at_) > 2 * conferring_seconds;
    const std::vector<Opinion> opinions =
        from_all(Opinion{is_soon   ? 2 * stride_
                         : is_late ? (stride_ + 1) / 2
                                   : stride_,
                         seconds_from(saved_at_) >= interval(), settings_.is_stopping && settings_.is_stopping()});
    const bool is_stopping = std::ranges::any_of(opinions, &Opinion::is_stopping);
    if (is_stopping || opinions.front().is_due != 0) save(*loop, next, end, part_of);
    if (is_stopping)
        throw Stopped(fmt::format("stopped at {} = {}, with the state in '{}'; the same command goes on from there",
                                  loop->name, next, file_.string()));
    stride_ = opinions.front().stride;
    pauses_ = 0;
    conferred_at_ = Clock::now();
}

void Keeper::save(const OuterLoop& loop, std::int64_t next, std::int64_t end, const PartOf& part_of) try {
    const Clock::time_point start = Clock::now();
    Header header{origin_, loop.name, next, end};
    for (const auto& [name, var] : loop.state) header.state.push_back({name, outlines_.at(var)});
    // Digests are all as long, so the header's length is known before they are.
    const std::vector<std::int64_t> offsets = offsets_of(header, std::ssize(encode(header)));
    const std::string draft = from_first(folder_ ? folder_->start_draft(offsets.back()) : "");
    const std::unique_ptr<network::File> file =
        network::open_plainly(file_.parent_path() / draft, network::Access::Write);
    for (std::size_t i = 0; i < header.state.size(); ++i) {
        const ranks::Part part = part_of(loop.state.at(header.state[i].name));
        if (!part.is_copy)
            each_run(part, offsets[i], [&](std::int64_t position, std::byte* from, std::int64_t bytes) {
                file->write_at(position, from, bytes);
            });
        for (const std::uint64_t share : from_all<std::uint64_t>(part.is_copy ? 0 : digest_of(part)))
            header.state[i].digest += share;
    }
    if (const std::string text = encode(header); folder_) file->write_at(0, text.data(), std::ssize(text));
    file->sync();
    file->close();
    if (settings_.network != nullptr) settings_.network->barrier();
    if (folder_) folder_->commit();
    saving_seconds_ = seconds_from(start);
    saved_at_ = Clock::now();
} catch (const network::FileError& error) {
    throw Error(fmt::format("cannot write '{}': {}", file_.string(), error.what()));
}

void Keeper::finish() {
    if (folder_) folder_->remove_checkpoint();
}

}  // namespace tegula::checkpoint
