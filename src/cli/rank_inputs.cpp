#include <algorithm>
#include <cstring>

#include "cli/ranks.h"
#include "cluster/runs.h"
#include "parts/files.h"

namespace tegula::cli {
namespace {

/// SplitMix64's output for that position in its sequence.
std::uint64_t mixed(std::uint64_t position) {
    std::uint64_t bits = position * 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
}

/// Floats in [0, 1), and integers 0 and 1, as `fill_seeded` gives.
void seed_part(const ranks::Part& part, std::uint64_t seed) {
    const Array& values = part.values;
    const Type type = part_type(values.type);
    const int width = byte_size(type);
    const int halves = is_complex(values.type) ? 2 : 1;
    if (!is_float(type)) std::fill_n(values.data.get(), values.bytes(), std::byte{0});
    std::int64_t next = 0;
    cluster::Runs runs(part.whole, part.region);
    for (ranks::Span run = runs.next(); !run.empty(); run = runs.next()) {
        for (std::int64_t i = run.begin * halves; i < run.end * halves; ++i, ++next) {
            const std::uint64_t bits = mixed(seed + i);
            if (type == Type::F32) {
                values.as<float>()[next] = static_cast<float>(bits >> 40) * 0x1p-24F;
            } else if (type == Type::F64) {
                values.as<double>()[next] = static_cast<double>(bits >> 11) * 0x1p-53;
            } else {
                values.data.get()[next * width] = static_cast<std::byte>(bits >> 63);
            }
        }
    }
}

void copy_part(const Array& whole, const ranks::Part& part) {
    const int width = byte_size(whole.type);
    std::byte* to = part.values.data.get();
    cluster::Runs runs(part.whole, part.region);
    for (ranks::Span run = runs.next(); !run.empty(); run = runs.next())
        to = std::copy_n(whole.data.get() + run.begin * width, run.size() * width, to);
}

}  // namespace

SplitInputs::SplitInputs(const Options& options, const io::Notices& notices)
    : network_(options.team->network()), inputs_(load(options, notices)), split_(inputs_.call) {}

Inputs SplitInputs::load(const Options& options, const io::Notices& notices) {
    Inputs inputs =
        load_inputs(options, notices, [&](const io::StoredArray& stored) { stored_[stored.name] = stored; });
    options.team->require_same(cluster::outline_text(inputs.call), "programs, sizes or numbers");
    for (auto& [name, array] : inputs.call.arguments) {
        if (array.shape.empty() || !array.data) continue;
        whole_[name] = array;
        array.data.reset();
    }
    return inputs;
}

void SplitInputs::read(const std::string& name, const ranks::Part& part) const {
    if (const auto stored = stored_.find(name); stored != stored_.end())
        return parts::read_part(network_, stored->second, part);
    if (const auto whole = whole_.find(name); whole != whole_.end()) return copy_part(whole->second, part);
    const NamedArrays& arguments = inputs_.call.arguments;
    seed_part(part, mixed(1 + std::distance(arguments.begin(), arguments.find(name))));
}

void SplitInputs::fill(ranks::Runner& runner) const {
    for (const auto& [name, array] : inputs_.call.arguments) {
        if (!array.shape.empty()) read(name, runner.parameter(name));
    }
}

}  // namespace tegula::cli
