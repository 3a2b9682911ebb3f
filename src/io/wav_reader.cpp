#include <fmt/core.h>
#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>

#include "io/codecs.h"
#include "io/convert.h"
#include "io/library.h"
#include "io/pieces.h"

#define SNDFILE_CALL(function) TEGULA_FIND(sound_library(), function)

namespace tegula::io {
namespace {

const Library& sound_library() {
    static const Library loaded(TEGULA_LIBRARY, "WAV");
    return loaded;
}

/// Where the samples are. libsndfile does not tell, and would look past them for more chunks.
struct DataChunk {
    std::int64_t start = 0;
    std::optional<std::int64_t> bytes;  ///< A writer that could not go back leaves a stand-in, or 0.
    bool big_endian = false;
};

DataChunk find_data(Input& input) {
    constexpr std::int64_t stand_in = 0x7FFF0000;
    constexpr std::int64_t longest_header = 16 << 20;
    std::string head(12, '\0');
    const std::int64_t got = input.read(head.data(), 12);
    if (got == 0) input.fail("it is empty");
    const std::string kind = head.substr(0, 4);
    if (!head.ends_with("WAVE") || (kind != "RIFF" && kind != "RIFX" && kind != "RF64"))
        input.fail("it is not a WAV file");
    if (kind == "RIFX") std::reverse(&head[4], &head[8]);
    const std::int64_t end = 8 + Scalar::load(Type::U32, &head[4]).as_int();
    std::optional<std::int64_t> long_size;
    for (DataChunk data{.big_endian = kind == "RIFX"};;) {
        if (input.read(head.data(), 8) < 8) input.fail("it is truncated: it ends inside its WAV header");
        if (data.big_endian) std::reverse(&head[4], &head[8]);
        const std::int64_t size = Scalar::load(Type::U32, &head[4]).as_int();
        if (head.starts_with("data")) {
            data.start = input.position();
            // No samples are really none if other chunks are said to follow.
            const bool is_real = size == 0 ? end > data.start && end < stand_in
                                           : size < stand_in || (size < UINT32_MAX && size <= input.remaining());
            data.bytes = long_size ? long_size : is_real ? std::optional(size) : std::nullopt;
            return data;
        }
        if (input.position() + size > longest_header) input.fail("its WAV header is damaged: it has no samples");
        std::string chunk(size + size % 2, '\0');
        input.read(chunk.data(), std::ssize(chunk));
        if (head.starts_with("ds64") && size >= 16 && Scalar::load(Type::I64, &chunk[8]).as_int() > 0)
            long_size = Scalar::load(Type::I64, &chunk[8]).as_int();
    }
}

/// libsndfile's state for one file, which it reaches only through an Input.
class Sound {
public:
    /// libsndfile sees the bytes from `start` up to `end`. With a format in `info`, they are bare samples.
    Sound(Input& input, std::int64_t start, std::int64_t end, SF_INFO known = {})
        : info(known), input_(input), start_(start), length_(end - start) {
        static SF_VIRTUAL_IO calls = {[](void* self) -> sf_count_t { return static_cast<Sound*>(self)->length_; },
                                      on_seek, on_read, nullptr,
                                      [](void* self) -> sf_count_t { return static_cast<Sound*>(self)->position_; }};
        file_ = SNDFILE_CALL(sf_open_virtual)(&calls, SFM_READ, &info, this);
        if (file_ != nullptr) return;
        if (failure_) std::rethrow_exception(failure_);
        input.fail(fmt::format("the WAV is damaged or not supported: {}", SNDFILE_CALL(sf_strerror)(nullptr)));
    }
    Sound(const Sound&) = delete;
    Sound& operator=(const Sound&) = delete;
    ~Sound() { close_(file_); }

    /// Floats are scaled to 1, and integers to 32 bits. Gives how many whole frames there were.
    std::int64_t read(Type type, std::byte* to, std::int64_t frames) {
        const std::int64_t got =
            type == Type::F32   ? SNDFILE_CALL(sf_readf_float)(file_, reinterpret_cast<float*>(to), frames)
            : type == Type::F64 ? SNDFILE_CALL(sf_readf_double)(file_, reinterpret_cast<double*>(to), frames)
                                : SNDFILE_CALL(sf_readf_int)(file_, reinterpret_cast<int*>(to), frames);
        if (failure_) std::rethrow_exception(failure_);
        return got;
    }

    SF_INFO info;

private:
    static sf_count_t on_seek(sf_count_t offset, int origin, void* self) {
        Sound& sound = *static_cast<Sound*>(self);
        return sound.position_ = offset + (origin == SEEK_CUR   ? sound.position_
                                           : origin == SEEK_END ? sound.length_
                                                                : 0);
    }

    static sf_count_t on_read(void* to, sf_count_t bytes, void* self) {
        Sound& sound = *static_cast<Sound*>(self);
        if (sound.position_ < 0 || sound.position_ >= sound.length_) return 0;
        try {
            sound.input_.seek(sound.start_ + sound.position_);
            const std::int64_t got =
                sound.input_.read(to, std::min<std::int64_t>(bytes, sound.length_ - sound.position_));
            sound.position_ += got;
            return got;
        } catch (...) {
            sound.failure_ = std::current_exception();
            return 0;
        }
    }

    Input& input_;
    std::int64_t start_;
    std::int64_t length_;
    std::int64_t position_ = 0;
    SNDFILE* file_ = nullptr;
    decltype(sf_close)* close_ = SNDFILE_CALL(sf_close);
    std::exception_ptr failure_;
};

/// The bytes of one sample; 0 if they are coded in blocks.
int sample_bytes(int coding) {
    switch (coding) {
        case SF_FORMAT_PCM_U8:
        case SF_FORMAT_ULAW:
        case SF_FORMAT_ALAW: return 1;
        case SF_FORMAT_PCM_16: return 2;
        case SF_FORMAT_PCM_24: return 3;
        case SF_FORMAT_PCM_32:
        case SF_FORMAT_FLOAT: return 4;
        case SF_FORMAT_DOUBLE: return 8;
        default: return 0;
    }
}

/// Takes libsndfile's 32 bits back to the values as stored.
void unscale(int coding, std::int32_t* samples, std::int64_t count) {
    const int bits = coding == SF_FORMAT_PCM_U8 ? 8 : std::max(16, 8 * sample_bytes(coding));
    for (std::int64_t i = 0; i < count; ++i) samples[i] = (samples[i] >> (32 - bits)) + (bits == 8 ? 128 : 0);
}

Array read_frames(Sound& sound, Input& input, std::int64_t frames, const Request& request) {
    const std::int64_t channels = sound.info.channels;
    const bool paired = is_complex(request.type) && request.axes.size() == 1 && channels == 2;
    if (request.axes.size() != 2 && (request.axes.size() != 1 || (channels > 1 && !paired))) {
        throw Error(fmt::format("{}, but {} is a sound of {} channel{}, which is {}[N, {}]", request.describe(),
                                input.name(), channels, channels == 1 ? "" : "s", channels == 1 ? "[N] or " : "",
                                channels));
    }
    if (paired) request.notices.note(fmt::format("the two channels of {} are real and imaginary parts", input.name()));
    const Shape shape = request.axes.size() == 1 ? Shape{frames} : Shape{frames, channels};
    const int coding = sound.info.format & SF_FORMAT_SUBMASK;
    const bool as_float = is_float(part_type(request.type)) || coding == SF_FORMAT_FLOAT || coding == SF_FORMAT_DOUBLE;
    const bool direct = paired || is_float(request.type);
    const Type type = direct ? part_type(request.type) : as_float ? Type::F64 : Type::I32;
    const std::int64_t frame = paired ? 1 : channels;
    const std::int64_t block = std::max<std::int64_t>(1, block_elements / channels);
    std::vector<std::byte> stored(direct ? 0 : block * channels * byte_size(type));

    const auto fill = [&](std::byte* to, std::int64_t first, std::int64_t count) {
        if (direct) return frame * sound.read(type, to, count / frame);
        for (std::int64_t done = 0; done < count; done += block * frame) {
            const std::int64_t wanted = std::min(block, (count - done) / frame);
            const Elements got{type, stored.data(), frame * sound.read(type, stored.data(), wanted)};
            if (type == Type::I32) unscale(coding, reinterpret_cast<std::int32_t*>(stored.data()), got.size);
            if (const auto misfit = convert_exactly(got, request.type, to + done * byte_size(request.type))) {
                const std::string where = format_position(shape, first + done + *misfit);
                input.fail(does_not_fit(format_element(got, *misfit) + " at " + where, request));
            }
            if (got.size < wanted * frame) return done + got.size;
        }
        return count;
    };
    request.hear_rate(sound.info.samplerate);
    return read_in_order(input, shape, request, fill, [&](std::int64_t) { input.fail("it is truncated"); });
}

}  // namespace

Array read_wav(Input& input, const Format&, const Request& request) {
    constexpr std::int64_t endless = std::int64_t{1} << 60;
    request.pieces != nullptr ? input.hold_start() : input.make_seekable();
    const DataChunk data = find_data(input);
    SF_INFO info = Sound(input, 0, input.remaining() ? input.size() : data.start).info;
    const int frame_bytes = sample_bytes(info.format & SF_FORMAT_SUBMASK) * info.channels;
    if (frame_bytes == 0) {
        input.rewind();
        input.make_seekable();
        Sound coded(input, 0, input.size());
        return read_frames(coded, input, coded.info.frames, request);
    }
    input.seek(data.start);
    input.let_go();
    // libsndfile heeds no length that is unknown or wrong, so it is shown the samples alone.
    const std::optional<std::int64_t> held = input.remaining();
    const std::int64_t bytes = std::min(data.bytes.value_or(endless), held.value_or(endless));
    info.format =
        SF_FORMAT_RAW | (info.format & SF_FORMAT_SUBMASK) | (data.big_endian ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE);
    Sound bare(input, data.start, data.start + bytes, info);
    Array array = read_frames(bare, input, held ? bytes / frame_bytes : unknown_length, request);

    const std::int64_t found = held ? bytes : input.position() - data.start;
    if (data.bytes > found && !input.was_stopped()) {
        request.notices.warn(fmt::format("{} is cut short: it has {} of the {} samples that its header claims",
                                         input.name(), found / frame_bytes, *data.bytes / frame_bytes));
    }
    report_leftover(input, found % frame_bytes, "byte", "sample", request);
    return array;
}

}  // namespace tegula::io
