#include "embed/stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "embed/layout.h"
#include "embed/session.h"
#include "stream/entries.h"
#include "stream/stream.h"

namespace tegula::embed {
namespace {

/// A window is as long as the first piece, within these sizes. Every push computes a whole one.
constexpr std::int64_t least_window_bytes = 4 << 10;
constexpr std::int64_t most_window_bytes = 4 << 20;

bool is_present(const Arguments& arguments, std::size_t position) {
    return position < arguments.size() && !std::holds_alternative<std::monostate>(arguments[position]);
}

}  // namespace

Stream::Stream(std::shared_ptr<const Kernel> kernel, const Arguments& fixed, Settings settings)
    : kernel_(std::move(kernel)), settings_(std::move(settings)), fixed_(fixed) {
    const DefaultFloats floats;
    const syntax::Declaration& declaration = kernel_->declaration();
    fixed_.resize(std::max(fixed.size(), declaration.parameters.size()));
    for (std::size_t i = 0; i < declaration.parameters.size(); ++i) {
        const auto& parameter = declaration.parameters[i];
        if (!parameter.axes.empty() && streamed_.empty()) size_ = parameter.axes[0].size;
        if (!parameter.axes.empty() && size_.empty()) break;
        if (!parameter.axes.empty() && parameter.axes[0].size == size_) {
            if (is_present(fixed, i))
                throw UsageError(fmt::format("'{}' comes in pieces; give those to push", parameter.name));
            streamed_.push_back(i);
        } else if (auto* view = std::get_if<View>(&fixed_[i])) {
            *view = view_of(copies_.emplace_back(fetch(*view, view->type, parameter.name)));
        }
    }
    if (streamed_.empty()) {
        throw Error(
            fmt::format("kernel '{}' cannot be streamed: its first array parameter must have a size as its first axis",
                        declaration.name));
    }
}

Stream::~Stream() {
    if (is_inherited(target_)) std::ignore = stream_.release();
    if (!stream_) return;
    const UsingTarget in_use(target_);
    stream_.reset();
}

void Stream::open(const Arguments& entries) {
    const auto& parameters = kernel_->declaration().parameters;
    Arguments all = fixed_;
    for (const std::size_t i : streamed_) {
        if (is_present(entries, i)) {
            all[i] = entries[i];
            continue;
        }
        // The input has ended before it began.
        View& nothing = all[i].emplace<View>(View{parameters[i].type.value_or(Type::F32)});
        for (const syntax::Axis& axis : parameters[i].axes) nothing.shape.push_back(axis.constant.value_or(0));
    }
    const Binder binder(*kernel_, all, true);
    syntax::Arguments given = binder.outlines();
    std::vector<std::string> names;
    types_.clear();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const Binder::Bound& bound = binder.bound()[i];
        if (std::ranges::count(streamed_, i) > 0) {
            names.push_back(parameters[i].name);
            types_.push_back(bound.type);
        } else if (bound.array != nullptr) {
            given.values[parameters[i].name] = fetch(*bound.array, bound.type, parameters[i].name);
        }
    }
    const auto length = given.sizes.contains(size_) ? std::optional(given.sizes.at(size_)) : std::nullopt;
    given.sizes.erase(size_);
    const auto bind = [program = binder.program(), name = kernel_->declaration().name, given,
                       names](std::int64_t count) {
        syntax::Arguments arguments = given;
        for (const std::string& streamed : names) arguments.values.at(streamed).shape[0] = count;
        return program.bind(name, arguments);
    };

    Array entry = given.values.at(names[0]);
    const std::int64_t first_count = std::exchange(entry.shape[0], 1);
    const std::int64_t bytes = std::max<std::int64_t>(1, entry.bytes());
    const std::int64_t chunk = std::clamp(first_count, least_window_bytes / bytes, most_window_bytes / bytes);
    home_ = kernel_->home_of(all);
    driver::Options options = settings_.options_for(home_);
    options.warn = [this](const std::string& message) { warnings_.push_back(message); };
    const UsingTarget in_use(options.target);
    stream_ = std::make_unique<stream::Stream>(stream::Source{size_, bind, length}, std::max<std::int64_t>(chunk, 1),
                                               options);
    target_ = options.target;
}

std::vector<std::optional<Tensor>> Stream::take(const Arguments* entries, const Extras& extras) {
    if (busy_.test_and_set()) throw UsageError("the stream is in use by another thread");
    const std::shared_ptr<void> turn(nullptr, [this](void*) { busy_.clear(); });
    if (ended_) throw UsageError("the stream has ended");
    const DefaultFloats floats;
    const syntax::Declaration& declaration = kernel_->declaration();
    if (entries != nullptr) check_pieces(*entries);
    if (!stream_) {
        const Compiling compiling;
        open(entries != nullptr ? *entries : Arguments{});
    }
    const UsingTarget in_use(target_);
    const NamedArrays pieces = entries != nullptr ? pieces_of(*entries) : NamedArrays{};
    const std::int64_t count = pieces.empty() ? 0 : pieces.begin()->second.shape[0];

    ended_ = true;
    std::map<std::string, std::vector<Array>> parts;
    for (std::int64_t first = 0; first == 0 || first < count; first += stream_->chunk()) {
        if (first > 0 && extras.poll) extras.poll();
        NamedArrays slices;
        for (const auto& [name, piece] : pieces)
            slices[name] = stream::slice(piece, first, std::min(count, first + stream_->chunk()));
        const Compiling compiling;
        const bool was_planned = stream_->totals().plans > 0;
        for (const auto& [name, part] : entries != nullptr ? stream_->push(slices) : stream_->flush())
            parts[name].push_back(part);
        if (!was_planned)
            std::ranges::transform(stream_->totals().dropped_pins, std::back_inserter(warnings_), describe);
    }
    ended_ = entries == nullptr;

    std::vector<std::optional<Tensor>> results(declaration.results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
        const auto found = parts.find(declaration.results[i]);
        if (found == parts.end()) continue;
        // A piece may share its memory with a whole window, or with another result.
        const Array whole = stream::joined(found->second);
        results[i] = deliver(found->second.size() > 1 ? whole : fetch(view_of(whole), whole.type, found->first), home_);
    }
    for (const std::string& warning : std::exchange(warnings_, {})) {
        if (extras.warn) extras.warn(warning);
    }
    return results;
}

void Stream::check_pieces(const Arguments& entries) const {
    const auto& parameters = kernel_->declaration().parameters;
    for (std::size_t i = 0; i < std::max(entries.size(), parameters.size()); ++i) {
        const bool is_streamed = std::ranges::count(streamed_, i) > 0;
        if (!is_streamed && is_present(entries, i)) throw UsageError("only the streamed parameters take entries");
        if (!is_streamed) continue;
        if (!is_present(entries, i))
            throw UsageError(fmt::format("the stream needs entries of '{}'", parameters[i].name));
        const auto* view = std::get_if<View>(&entries[i]);
        if (view != nullptr && view->shape.size() == parameters[i].axes.size()) continue;
        throw Error(fmt::format("these entries of '{}' must be {}, but are {}", parameters[i].name,
                                parameters[i].type_text,
                                view != nullptr ? format_type(view->type, view->shape) : "no array"));
    }
}

NamedArrays Stream::pieces_of(const Arguments& entries) const {
    NamedArrays pieces;
    for (std::size_t i = 0; i < streamed_.size(); ++i) {
        const std::string& name = kernel_->declaration().parameters[streamed_[i]].name;
        const auto& view = std::get<View>(entries[streamed_[i]]);
        Shape wanted = stream_->call().arguments.at(name).shape;
        wanted[0] = std::get<View>(entries[streamed_[0]]).shape[0];
        if (view.shape != wanted) {
            throw Error(fmt::format("these entries of '{}' must be {}, but are {}", name,
                                    format_type(types_[i], wanted), format_type(view.type, view.shape)));
        }
        pieces[name] = view.gpu == on_host && is_plain(view, types_[i]) && view.data != nullptr
                           ? Array{view.type, view.shape, {static_cast<std::byte*>(view.data), [](std::byte*) {}}}
                           : fetch(view, types_[i], name);
    }
    return pieces;
}

std::vector<std::optional<Tensor>> Stream::push(const Arguments& entries, const Extras& extras) {
    return take(&entries, extras);
}

std::vector<std::optional<Tensor>> Stream::flush(const Extras& extras) { return take(nullptr, extras); }

}  // namespace tegula::embed
