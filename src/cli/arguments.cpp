#include "cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "embed/borders.h"
#include "io/format.h"
#include "io/literal.h"
#include "io/number.h"
#include "io/quote.h"
#include "support/suggest.h"
#include "syntax/program.h"

namespace tegula::cli {
namespace {

using syntax::Parameter;

bool is_name(std::string_view text) {
    const auto in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
           std::ranges::all_of(text, in_name);
}

bool exists(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
}

std::int64_t parse_size(const std::string& name, const std::string& text) {
    std::int64_t size = 0;
    if (io::parse_number(text, Type::I64, reinterpret_cast<std::byte*>(&size)) != io::Parsed::Value || size < 0) {
        throw UsageError(fmt::format("the size '{}' must be a whole number, 0 or more, not {}", name, io::quote(text)));
    }
    return size;
}

/// Whether the value says what shape it has, so that it can lend its sizes to those that do not.
bool has_own_shape(const std::string& text) {
    if (io::is_literal(text)) return true;
    const io::Format::Kind kind = io::locate(text).format->kind;
    return kind != io::Format::Kind::Text && kind != io::Format::Kind::Raw;
}

class Binder {
public:
    Binder(const Options& options, const io::Notices& notices, const std::string& file, const std::string& kernel)
        : command_(options.command),
          notices_(notices),
          program_(syntax::Program::load(file)),
          signature_(program_.signature(kernel)) {
        for (const std::string& word : options.arguments) take(word);
        if (command_ != Command::Compile) check_complete();
    }

    Inputs bind(const std::function<void(const io::StoredArray&)>& leave) {
        leave_ = leave;
        Inputs inputs = read_all();
        inputs.call = program_.bind(signature_.name, arguments_);
        inputs.source = program_.words();
        for (const auto& [name, border] : arguments_.borders) inputs.borders[name] = given_.at(name);
        return inputs;
    }

    Example example() {
        read_all();
        return {program_, signature_.name, arguments_};
    }

    StreamedInputs bind_stream(const Opener& open) {
        const auto first =
            std::ranges::find_if(signature_.parameters, [](const Parameter& one) { return !one.axes.empty(); });
        if (first == signature_.parameters.end() || first->axes[0].size.empty() || !given_.contains(first->name)) {
            throw Error(
                fmt::format("kernel '{}' cannot be streamed: its first array parameter must be given, and must have "
                            "a size as its first axis",
                            signature_.name));
        }
        open_ = open;
        streamed_size_ = first->axes[0].size;
        const Inputs others = read_all();
        const auto length = sizes_.contains(streamed_size_) ? std::optional(sizes_.at(streamed_size_)) : std::nullopt;
        const auto bind = [program = program_, kernel = signature_.name, given = arguments_, outlines = streamed_,
                           size = streamed_size_, length](std::int64_t entries) {
            syntax::Arguments arguments = given;
            if (entries != length) arguments.sizes.erase(size);
            for (auto [name, outline] : outlines) {
                if (entries != length || outline.shape[0] == io::unknown_length) outline.shape[0] = entries;
                arguments.values[name] = outline;
            }
            return program.bind(kernel, arguments);
        };
        return {{streamed_size_, bind, length}, others};
    }

private:
    /// Gives all but the call.
    Inputs read_all() {
        std::vector<const Parameter*> shapeless;
        for (const Parameter& parameter : signature_.parameters) {
            const auto given = given_.find(parameter.name);
            if (given == given_.end()) {
                if (can_be_anything(parameter)) read(parameter, "1");
            } else if (parameter.is_border) {
                embed::set_border(arguments_, parameter.name, given->second);
            } else if (parameter.axes.empty() || has_own_shape(given->second)) {
                read(parameter, given->second);
            } else {
                shapeless.push_back(&parameter);
            }
        }
        for (const Parameter* parameter : shapeless) read(*parameter, given_.at(parameter->name));
        Inputs inputs;
        for (const Parameter& parameter : signature_.parameters) {
            if (!inputs.geometry && geometries_.contains(parameter.name))
                inputs.geometry = geometries_.at(parameter.name);
            if (!inputs.sound && sounds_.contains(parameter.name)) inputs.sound = sounds_.at(parameter.name);
        }
        return inputs;
    }

    void take(const std::string& word) {
        const auto assignment = split_assignment(word);
        if (!assignment) throw UsageError(fmt::format("an argument is NAME=VALUE, not {}", io::quote(word)));
        const auto& [name, text] = *assignment;
        std::vector<std::string> names;
        for (const Parameter& parameter : signature_.parameters) names.push_back(parameter.name);
        names.insert(names.end(), signature_.sizes.begin(), signature_.sizes.end());
        if (std::ranges::count(names, name) == 0) {
            const std::string suggestion = did_you_mean(name, names);
            const std::string listed = names.empty() ? "" : fmt::format("; it takes {}", fmt::join(names, ", "));
            throw UsageError(fmt::format("kernel '{}' has no parameter '{}'{}", signature_.name, name,
                                         suggestion.empty() ? listed : suggestion));
        }
        if (text.empty()) throw UsageError(fmt::format("'{}=' has no value", name));
        if (!given_.emplace(name, text).second) throw UsageError(fmt::format("'{}' is given twice", name));
        if (std::ranges::count(signature_.sizes, name) > 0) {
            sizes_[name] = arguments_.sizes[name] = parse_size(name, text);
        } else if ((text == "-" || text.ends_with(":-")) && std::exchange(reads_standard_input_, true)) {
            throw UsageError("only one argument can come from standard input");
        }
    }

    /// No plan depends on the value of a float.
    bool can_be_anything(const Parameter& parameter) const {
        return command_ == Command::Explain && !parameter.has_default && !parameter.is_border &&
               parameter.axes.empty() && is_float(part_type(parameter.type));
    }

    /// Comes before any file is read, and names all that is missing.
    void check_complete() const {
        std::vector<std::string> missing;
        for (const Parameter& parameter : signature_.parameters) {
            const bool sizes_serve = command_ != Command::Run && !parameter.axes.empty();
            if (parameter.has_default || given_.contains(parameter.name) || sizes_serve || can_be_anything(parameter)) {
                continue;
            }
            missing.push_back(io::quote(parameter.name));
        }
        if (missing.empty()) return;
        throw UsageError(fmt::format("kernel '{}' needs a value for {}; give {} as NAME=VALUE", signature_.name,
                                     fmt::join(missing, ", "), missing.size() == 1 ? "it" : "each"));
    }

    io::Request request_for(const Parameter& parameter) const {
        io::Request request{parameter.name, parameter.type};
        for (const syntax::Axis& axis : parameter.axes) {
            const auto size = sizes_.find(axis.size);
            request.axes.push_back({axis.text, size == sizes_.end() ? axis.constant : size->second});
            request.sizes_given |= given_.contains(axis.text);
        }
        request.shape_only = (command_ == Command::Explain || command_ == Command::Compile) && !parameter.axes.empty();
        request.notices = notices_;
        if (!parameter.axes.empty()) request.leave = leave_;
        return request;
    }

    /// Only the checker can work out an axis such as `W + 1`, which it does for an array that is left out.
    void work_out_extents(const Parameter& parameter, io::Request& request) const {
        const auto is_expression = [](const syntax::Axis& axis) { return axis.size.empty() && !axis.constant; };
        if (parameter.axes.size() < 2 || std::ranges::none_of(parameter.axes, is_expression)) return;
        syntax::Arguments known = arguments_;
        known.sizes = sizes_;
        try {
            const NamedArrays outlines = program_.bind(signature_.name, known).arguments;
            if (parameter.has_default || !outlines.contains(parameter.name)) return;
            for (std::size_t i = 0; i < request.axes.size(); ++i)
                request.axes[i].extent = outlines.at(parameter.name).shape[i];
        } catch (const Error&) {
            // Some size is still unknown. Any other fault comes up again when all arguments are bound.
        }
    }

    void read(const Parameter& parameter, const std::string& text) {
        io::Request request = request_for(parameter);
        request.place = [&](const io::Geometry& geometry) { geometries_[parameter.name] = geometry; };
        request.hear_rate = [&](std::int64_t rate) { sounds_[parameter.name].rate = rate; };
        const bool scalar = parameter.axes.empty();
        // A file may have a number for its name.
        const bool literal = io::is_literal(text) && (scalar || !exists(text));
        if (!literal && scalar && text != "-" && text.find(':') == std::string::npos && !exists(text)) {
            throw Error(fmt::format("{}, but {} is neither a number nor a file", request.describe(), io::quote(text)));
        }
        if (!scalar && !has_own_shape(text)) work_out_extents(parameter, request);
        const bool streamed = open_ && !scalar && parameter.axes[0].size == streamed_size_;
        const Array array = streamed  ? open_(text, request)
                            : literal ? io::parse_literal(text, request)
                                      : io::read_file(text, request);
        for (std::size_t i = 0; i < parameter.axes.size(); ++i) {
            if (!parameter.axes[i].size.empty() && array.shape[i] != io::unknown_length)
                sizes_.emplace(parameter.axes[i].size, array.shape[i]);
        }
        if (sounds_.contains(parameter.name)) sounds_.at(parameter.name).length = array.shape[0];
        (streamed ? streamed_ : arguments_.values)[parameter.name] = array;
    }

    Command command_;
    const io::Notices& notices_;
    syntax::Program program_;
    syntax::Signature signature_;
    std::map<std::string, std::string> given_;
    std::map<std::string, std::int64_t> sizes_;  ///< Those given, and those of the arrays read so far.
    syntax::Arguments arguments_;
    std::map<std::string, io::Geometry> geometries_;
    std::map<std::string, Sound> sounds_;
    bool reads_standard_input_ = false;
    std::function<void(const io::StoredArray&)> leave_;
    Opener open_;
    std::string streamed_size_;
    NamedArrays streamed_;  ///< Their outlines.
};

}  // namespace

ir::Call load_call(const Options& options, const io::Notices& notices) { return load_inputs(options, notices).call; }

Example load_example(const Options& options, const io::Notices& notices) {
    const auto [file, kernel] = split_program(options.program);
    return Binder(options, notices, file, kernel).example();
}

void check_call(const Options& options) {
    const auto [file, kernel] = split_program(options.program);
    const io::Notices unheard;
    const Binder binder(options, unheard, file, kernel);
}

Inputs load_inputs(const Options& options, const io::Notices& notices,
                   const std::function<void(const io::StoredArray&)>& leave) {
    const auto [file, kernel] = split_program(options.program);
    return Binder(options, notices, file, kernel).bind(leave);
}

StreamedInputs open_inputs(const Options& options, const io::Notices& notices, const Opener& open) {
    const auto [file, kernel] = split_program(options.program);
    return Binder(options, notices, file, kernel).bind_stream(open);
}

std::pair<std::string, std::string> split_program(const std::string& word) {
    const std::size_t colon = word.rfind(':');
    if (colon == std::string::npos || !is_name(word.substr(colon + 1)) || exists(word)) return {word, ""};
    return {word.substr(0, colon), word.substr(colon + 1)};
}

std::optional<std::pair<std::string, std::string>> split_assignment(const std::string& word) {
    const std::size_t sign = word.find('=');
    if (sign == std::string::npos || !is_name(word.substr(0, sign))) return std::nullopt;
    return {{word.substr(0, sign), word.substr(sign + 1)}};
}

}  // namespace tegula::cli
