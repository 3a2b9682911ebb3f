#include "aot/shake.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "aot/text.h"

namespace tegula::aot {
namespace {

bool is_in_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// Words, "##" and single signs, without comments.
Words tokens_of(const std::string& text) {
    Words tokens;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
        end = at + (text.compare(at, 2, "##") == 0 ? 2 : 1);
        while (is_in_word(text[at]) && is_in_word(text[end])) ++end;
        if (text.compare(at, 2, "//") == 0) {
            end = text.find('\n', at);
        } else if (text[at] != ' ' && text[at] != '\n' && text[at] != '\\') {
            tokens.push_back(text.substr(at, end - at));
        }
    }
    return tokens;
}

/// The comma-separated parts of the brackets that open at `at`, which it moves past them.
std::vector<Words> bracketed(const Words& tokens, std::size_t& at) {
    std::vector<Words> parts(1);
    for (int depth = 1; ++at < tokens.size();) {
        depth += tokens[at] == "(" ? 1 : tokens[at] == ")" ? -1 : 0;
        if (depth == 0) break;
        if (depth == 1 && tokens[at] == ",") {
            parts.emplace_back();
        } else {
            parts.back().push_back(tokens[at]);
        }
    }
    ++at;
    return parts;
}

/// The macros that take arguments. They matter because they paste names together.
class Macros {
public:
    void define(const Words& tokens) {
        std::size_t at = 3;
        Macro macro;
        for (const Words& parameter : bracketed(tokens, at))
            macro.parameters.push_back(parameter.empty() || parameter[0] == "." ? "__VA_ARGS__" : parameter[0]);
        macro.body.assign(tokens.begin() + static_cast<std::ptrdiff_t>(at), tokens.end());
        macros_.emplace(tokens[2], std::move(macro));
    }

    bool has(const std::string& name) const { return macros_.contains(name); }

    /// With every definition that a macro has under any condition. Those that it met join `used`.
    Words expand(const Words& tokens, std::set<std::string>& used) const {
        Words result;
        for (std::size_t at = 0; at < tokens.size();) {
            const std::string& name = tokens[at++];
            if (!has(name) || at == tokens.size() || tokens[at] != "(") {
                result.push_back(name);
                continue;
            }
            used.insert(name);
            const std::vector<Words> arguments = bracketed(tokens, at);
            for (auto [macro, end] = macros_.equal_range(name); macro != end; ++macro)
                std::ranges::move(expand(substitute(macro->second, arguments), used), std::back_inserter(result));
        }
        return result;
    }

private:
    struct Macro {
        Words parameters;
        Words body;
    };

    static Words argument_for(const Macro& macro, const std::vector<Words>& arguments, const std::string& token) {
        const std::size_t first = std::ranges::find(macro.parameters, token) - macro.parameters.begin();
        if (first == macro.parameters.size()) return {token};
        Words words;
        for (std::size_t i = first; i < arguments.size() && (i == first || token == "__VA_ARGS__"); ++i) {
            if (i > first) words.emplace_back(",");
            words.insert(words.end(), arguments[i].begin(), arguments[i].end());
        }
        return words;
    }

    static Words substitute(const Macro& macro, const std::vector<Words>& arguments) {
        Words result;
        for (std::size_t i = 0; i < macro.body.size(); ++i) {
            bool pastes = i > 0 && macro.body[i - 1] == "##" && !result.empty();
            if (macro.body[i] == "##") continue;
            for (const std::string& word : argument_for(macro, arguments, macro.body[i])) {
                (pastes ? result.back() : result.emplace_back()) += word;
                pastes = false;
            }
        }
        return result;
    }

    std::multimap<std::string, Macro> macros_;
};

/// The name that each declaration among the tokens introduces.
std::set<std::string> declared_by(const Words& tokens) {
    std::set<std::string> names;
    std::string last;
    bool named = false;
    for (std::size_t at = 0, depth = 0; at < tokens.size();) {
        const std::string& token = tokens[at++];
        if (token == "__attribute__" || token == "__align__" || token == "alignas") {
            bracketed(tokens, at);
        } else if (token == "template" && !named) {
            for (int open = 1; open > 0 && ++at < tokens.size();)
                open += tokens[at] == "<" ? 1 : tokens[at] == ">" ? -1 : 0;
        } else if (is_in_word(token[0])) {
            last = token;
        } else if (!named && std::string_view("(={;[").find(token) != std::string_view::npos) {
            names.insert(last);
            named = true;
        }
        depth += token == "{" ? 1 : token == "}" ? -1 : 0;
        if (depth == 0 && (token == ";" || token == "}")) named = false;
    }
    return names;
}

/// A declaration, a macro, or a line that opens, divides or closes a conditional or a namespace.
struct Piece {
    enum class Kind : std::uint8_t { Declaration, Macro, Always, Opens, Divides, Closes };
    Kind kind = Kind::Declaration;
    std::string text;
    bool follows_gap = false;
    std::set<std::string> defines;
    std::set<std::string> uses;
    std::vector<std::size_t> frame;  ///< The pieces that open, divide and close what it lies in.
    bool kept = false;
};

Piece::Kind kind_of(const std::string& line) {
    using Kind = Piece::Kind;
    if (line.starts_with("#if") || line.starts_with("namespace ")) return Kind::Opens;
    if (line.starts_with("#el")) return Kind::Divides;
    if (line.starts_with("#endif") || line.starts_with("}  // namespace")) return Kind::Closes;
    if (line.starts_with("#define")) return Kind::Macro;
    const bool runs_alone =
        line.starts_with("__attribute__((constructor))") || line.starts_with("__attribute__((destructor))");
    return line.starts_with('#') || runs_alone ? Kind::Always : Kind::Declaration;
}

bool is_whole(const std::string& code, const Macros& macros) {
    if (code.starts_with('#')) return !code.ends_with("\\\n");
    const Words tokens = tokens_of(code);
    const auto count = [&](const char* sign) { return std::ranges::count(tokens, sign); };
    return count("{") == count("}") && count("(") == count(")") &&
           (tokens.back() == ";" || tokens.back() == "}" || macros.has(tokens.front()));
}

std::vector<Piece> pieces_of(const std::string& support, Macros& macros) {
    std::vector<Piece> pieces;
    std::istringstream lines(support);
    std::string comment;
    bool gap = false;
    for (std::string line; std::getline(lines, line);) {
        line.erase(0, line.find_first_not_of(' '));
        if (line.empty() || line.starts_with("//")) {
            gap = gap || line.empty();
            if (!line.starts_with("// clang-format")) comment = line.empty() ? "" : comment + line + "\n";
            continue;
        }
        const Piece::Kind kind = kind_of(line);
        std::string code = line + "\n";
        while (kind <= Piece::Kind::Always && !is_whole(code, macros) && std::getline(lines, line)) code += line + "\n";
        const Words tokens = tokens_of(code);
        if (kind == Piece::Kind::Macro && code[code.find(tokens[2]) + tokens[2].size()] == '(') macros.define(tokens);
        // A line may call several macros.
        for (std::size_t end = 0; macros.has(tokens[0]) && (end = code.find(") TG_")) != std::string::npos;
             code.erase(0, end + 2))
            pieces.push_back({kind, code.substr(0, end + 1) + "\n", std::exchange(gap, false)});
        pieces.push_back({kind, std::exchange(comment, "") + code, std::exchange(gap, false)});
    }
    return pieces;
}

void find_frames(std::vector<Piece>& pieces) {
    std::vector<std::vector<std::size_t>> frames;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
        if (pieces[i].kind < Piece::Kind::Opens) continue;
        if (pieces[i].kind == Piece::Kind::Opens) frames.emplace_back();
        frames.back().push_back(i);
        if (pieces[i].kind != Piece::Kind::Closes) continue;
        for (std::size_t inside = frames.back().front(); inside < i; ++inside)
            std::ranges::copy(frames.back(), std::back_inserter(pieces[inside].frame));
        frames.pop_back();
    }
}

std::string without_lint_marks(std::string text) {
    for (std::size_t at = 0; (at = text.find("// NOLINT")) != std::string::npos;) {
        const std::size_t start = text.find_last_not_of(' ', at - 1) + 1;
        text.erase(start, text.find('\n', at) - start);
    }
    return text;
}

}  // namespace

std::string shake(const std::string& support, const std::string& user) {
    Macros macros;
    std::vector<Piece> pieces = pieces_of(support, macros);
    find_frames(pieces);
    for (Piece& piece : pieces) {
        const Words tokens = tokens_of(piece.text);
        const Words expanded = piece.kind == Piece::Kind::Macro ? tokens : macros.expand(tokens, piece.uses);
        piece.uses.insert(expanded.begin(), expanded.end());
        if (piece.kind == Piece::Kind::Macro) piece.defines = {tokens[2]};
        if (piece.kind == Piece::Kind::Declaration) piece.defines = declared_by(expanded);
    }

    std::set<std::string> needed;
    for (const std::string& token : macros.expand(tokens_of(user), needed)) needed.insert(token);
    const auto keep = [&](Piece& piece) {
        piece.kept = true;
        needed.insert(piece.uses.begin(), piece.uses.end());
    };
    for (bool grew = true; std::exchange(grew, false);) {
        for (Piece& piece : pieces) {
            const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
            if (piece.kept || (piece.kind != Piece::Kind::Always && std::ranges::none_of(piece.defines, is_needed)))
                continue;
            keep(piece);
            for (const std::size_t line : piece.frame) keep(pieces[line]);
            grew = true;
        }
    }

    std::string text;
    bool gap = false;
    for (const Piece& piece : pieces) {
        gap = gap || piece.follows_gap;
        if (piece.kept) text += (std::exchange(gap, false) && !text.empty() ? "\n" : "") + piece.text;
    }
    return without_lint_marks(text);
}

std::string undefinitions(const std::string& text) {
    std::set<std::string> names;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with("#define ")) names.insert(tokens_of(line)[2]);
    }
    std::string result;
    for (const std::string& name : names) result += "#undef " + name + "\n";
    return result;
}

}  // namespace tegula::aot
