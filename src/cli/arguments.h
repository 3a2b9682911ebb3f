#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "cli/options.h"
#include "io/request.h"
#include "ir/call.h"
#include "stream/stream.h"
#include "syntax/program.h"

namespace tegula::cli {

/// Loads the program and joins its kernel with the arguments of the command line, read in their parameters' types.
/// For `explain` and `bench`, an array that sizes stand in for has no data; for `explain`, nor need any other.
ir::Call load_call(const Options& options, const io::Notices& notices);

/// What the command line gives of a call, which may be nothing.
struct Example {
    syntax::Program program;
    std::string kernel;
    syntax::Arguments arguments;
};

Example load_example(const Options& options, const io::Notices& notices);

struct Sound {
    std::int64_t rate = 0;
    std::int64_t length = 0;
};

struct Inputs {
    ir::Call call;
    std::optional<io::Geometry> geometry;  ///< Of the first parameter whose file has one.
    std::optional<Sound> sound;            ///< Likewise.
    /// For a checkpoint to know its run by: the program's words, and the border parameters that were given.
    std::string source;
    std::map<std::string, std::string> borders;
    std::set<std::string> endless;  ///< The results whose lengths are not known yet.
};

/// `leave` is as in a Request, for the array parameters.
Inputs load_inputs(const Options& options, const io::Notices& notices,
                   const std::function<void(const io::StoredArray&)>& leave = {});

struct StreamedInputs {
    stream::Source source;
    Inputs others;  ///< With no call.
};

/// Starts to read an argument in pieces, and gives its outline.
using Opener = std::function<Array(const std::string& text, const io::Request& request)>;

/// The same for `--stream`: the arrays that share the first axis of the first are left to `open`.
StreamedInputs open_inputs(const Options& options, const io::Notices& notices, const Opener& open);

/// Throws the errors of the program, and of the names of its arguments. It reads no argument.
void check_call(const Options& options);

/// The file and the kernel of FILE[:KERNEL]. A file's own name may hold a colon.
std::pair<std::string, std::string> split_program(const std::string& word);

/// NAME and VALUE, if the word is NAME=VALUE.
std::optional<std::pair<std::string, std::string>> split_assignment(const std::string& word);

}  // namespace tegula::cli
