#include "io/dicom_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "support/own_folder.h"

namespace tegula::io::dicom {
namespace {

constexpr const char* program_name = "tegula-dicom";
constexpr std::string_view gave_up = "the DICOM file is damaged: GDCM gave up on it";

/// The one beside this program, or else the one on the PATH.
std::string find_decoder() {
    const std::filesystem::path beside = own_folder() / program_name;
    return access(beside.c_str(), X_OK) == 0 ? beside.string() : program_name;
}

}  // namespace

Decoder::Decoder(const Input& input) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) input.fail(std::strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    std::string program = find_decoder();
    const std::array<char*, 2> words = {program.data(), nullptr};
    const int error = posix_spawnp(&process_, program.c_str(), &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
    if (Reply greeting; error == 0 && receive_all(socket_, &greeting, sizeof greeting)) return;
    close(socket_);
    if (error == 0) waitpid(process_, nullptr, 0);
    input.fail(fmt::format("DICOM needs the program {} beside this one, and it did not start: {}", program_name,
                           error != 0 ? std::strerror(error) : "is GDCM installed?"));
}

Decoder::~Decoder() {
    // It ends when it next listens or speaks. A forked child may hold the socket too, so closing would not tell it.
    shutdown(socket_, SHUT_RDWR);
    close(socket_);
    while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) continue;
}

void Decoder::send(const Input& input, const void* from, std::int64_t bytes) const {
    if (!send_all(socket_, from, bytes)) input.fail(gave_up);
}

void Decoder::receive(const Input& input, void* to, std::int64_t bytes) const {
    if (!receive_all(socket_, to, bytes)) input.fail(gave_up);
}

Reply::Status Decoder::await_reply(const Input& input) const {
    Reply reply;
    receive(input, &reply, sizeof reply);
    if (reply.status == Reply::Status::Refused) input.fail(reply.cause.data());
    return reply.status;
}

std::optional<Image> Decoder::open(Input& input) {
    input.make_seekable();
    input.rewind();
    const std::int64_t size = input.size();
    if (size == 0) input.fail("it is empty");
    send(input, &size, sizeof size);
    std::vector<char> block(1 << 16);
    while (input.position() < size) {
        const std::int64_t got = input.read(block.data(), std::ssize(block));
        if (got == 0) input.fail("it is truncated");
        send(input, block.data(), got);
    }
    if (await_reply(input) == Reply::Status::NoImage) return std::nullopt;
    Image image;
    receive(input, &image.description, sizeof image.description);
    image.frames.resize(image.description.frames);
    receive(input, image.frames.data(), image.description.frames * static_cast<std::int64_t>(sizeof(Frame)));
    return image;
}

void Decoder::decode(const Input& input) {
    send(input, &pixels_wanted, sizeof pixels_wanted);
    await_reply(input);
}

}  // namespace tegula::io::dicom
