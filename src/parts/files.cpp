#include "parts/files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "cluster/runs.h"
#include "io/codecs.h"
#include "io/quote.h"

namespace tegula::parts {
namespace {

/// A call of MPI-IO takes as long as copying about this much, so shorter runs are cut from a window on the file.
constexpr std::int64_t short_run_bytes = 2048;
constexpr std::int64_t window_bytes = 64 << 10;

/// The bytes of a region of a stored array, one run after another.
class RunReader {
public:
    RunReader(network::File& file, const io::StoredArray& stored, const Shape& shape, const ranks::Region& region)
        : file_(file), start_(stored.start), width_(io::stored_size(stored.encoding)), runs_(shape, region) {
        end_ = start_ + width_ * (cluster::index_in_whole(shape, region, ranks::size_of(region) - 1) + 1);
    }

    std::int64_t read(void* to, std::int64_t most) {
        if (left_ == 0) {
            const ranks::Span run = runs_.next();
            position_ = start_ + run.begin * width_;
            left_ = run.size() * width_;
        }
        const std::int64_t bytes = std::min(most, left_);
        if (bytes == 0) return 0;
        if (bytes >= short_run_bytes) {
            file_.read_at(position_, to, bytes);
        } else {
            if (position_ + bytes > window_start_ + std::ssize(window_)) {
                window_start_ = position_;
                window_.resize(std::min(window_bytes, end_ - position_));
                file_.read_at(position_, window_.data(), std::ssize(window_));
            }
            std::memcpy(to, window_.data() + (position_ - window_start_), bytes);
        }
        position_ += bytes;
        left_ -= bytes;
        return bytes;
    }

private:
    network::File& file_;
    std::int64_t start_;
    std::int64_t end_ = 0;  ///< Of the last run.
    std::int64_t width_;
    cluster::Runs runs_;
    std::int64_t position_ = 0;
    std::int64_t left_ = 0;
    std::int64_t window_start_ = 0;
    std::vector<std::byte> window_;
};

void write_runs(network::File& file, std::int64_t start, const ranks::Part& part) {
    const std::int64_t width = byte_size(part.values.type);
    const std::byte* from = part.values.data.get();
    cluster::Runs runs(part.whole, part.region);
    for (ranks::Span run = runs.next(); !run.empty(); run = runs.next()) {
        file.write_at(start + run.begin * width, from, run.size() * width);
        from += run.size() * width;
    }
}

}  // namespace

void read_part(network::Communicator& network, const io::StoredArray& stored, const ranks::Part& part) {
    if (part.values.size() == 0) return;
    Shape shape = part.whole;
    ranks::Region region = part.region;
    if (stored.encoding.column_major) {
        std::reverse(shape.begin(), shape.end());
        std::reverse(region.begin(), region.end());
    }
    try {
        const std::unique_ptr<network::File> file = network.open(stored.file, network::Access::Read);
        RunReader reader(*file, stored, shape, region);
        io::Input input(io::quote(stored.file), [&](void* to, std::int64_t bytes) { return reader.read(to, bytes); });
        io::read_some_elements(input, stored, part.values, [&](std::int64_t index) {
            return cluster::index_in_whole(part.whole, part.region, index);
        });
    } catch (const network::FileError& error) {
        throw Error(fmt::format("cannot read {}: {}", io::quote(stored.file), error.what()));
    }
}

void write_npy(network::Communicator& network, io::Output* output, const ranks::Part& part, Durability durability) {
    const std::string header = io::npy_header(part.values.type, part.whole);
    network.together([&] {
        std::string names;
        if (network.rank() == 0) {
            output->write(header);
            const std::int64_t bytes = checked_bytes(part.values.type, part.whole, output->name());
            names = output->extend(std::ssize(header) + bytes) + '\0' + output->name();
        }
        names = network.broadcast_text(0, names);
        const std::string temporary = names.substr(0, names.find('\0'));
        const std::string name = names.substr(temporary.size() + 1);
        const bool has_cells = !part.is_copy && part.values.size() > 0;
        if (!has_cells && network.rank() > 0) return;
        if (std::error_code fault; !std::filesystem::exists(temporary, fault) && !fault) {
            throw Error(fmt::format("cannot write {}: rank {} does not see it; all ranks must share its file system",
                                    name, network.rank()));
        }
        try {
            const std::unique_ptr<network::File> file = network.open(temporary, network::Access::Write);
            if (has_cells) write_runs(*file, std::ssize(header), part);
            if (durability == Durability::OnDisk) file->sync();
            file->close();
        } catch (const network::FileError& error) {
            throw Error(fmt::format("cannot write {}: {}", name, error.what()));
        }
        if (network.rank() == 0) output->finish();
    });
}

}  // namespace tegula::parts
