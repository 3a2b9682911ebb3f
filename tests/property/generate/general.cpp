// Random programs over arrays of [M], [N] and [M, N], with every kind of statement.

#include "generate/expression.h"

namespace tegula::property {
namespace {

using Extents = std::vector<std::string>;

/// A variable that is being computed. It comes into scope only afterwards, so that no block reads what it has written
/// and no float feeds back into itself except through a damped formula.
struct Assignee {
    Variable variable;
    std::string type;
};

class General {
public:
    explicit General(Choices& choices) : choices_(choices), make_{choices, draft_} {}

    Sample program() {
        make_.real = choices_.feature("doubles", 35) ? "f64" : "f32";
        draft_.preamble = make_.helpers();
        declare_inputs();
        for (int more = choices_.between(1, 5); more > 0; --more) add_statement();
        while (draft_.results.empty()) add_statement();
        return draft_.finish(make_.real);
    }

private:
    static std::string type_text(const std::string& type, const Extents& extents) {
        return extents.empty() ? type : fill("$[$]", {type, join(extents)});
    }

    void input(const std::string& name, Kind kind, const std::string& type, const Extents& extents) {
        draft_.parameters.push_back(name + ": " + type_text(type, extents));
        make_.variables.push_back({name, kind, extents});
    }

    void declare_inputs() {
        const Choices::Part part(choices_);
        draft_.sample.extents = {"M", "N"};
        draft_.sample.counts = {"steps"};
        draft_.scalar_parameter("n", "i32", choices_.word({"7", "-3", "0", "1000001"}));
        draft_.scalar_parameter("flag", "bool", choices_.word({"true", "false"}));
        draft_.scalar_parameter("gain", make_.real, "-1.375");
        draft_.parameters.emplace_back("steps: i32");
        make_.variables = {{"n", Kind::Integer}, {"flag", Kind::Boolean}, {"gain", Kind::Exact}};
        input("a", Kind::Integer, make_.any_type(Kind::Integer), {"M", "N"});
        input("b", Kind::Integer, make_.any_type(Kind::Integer), any_extents());
        input("mask", Kind::Boolean, "bool", any_extents());
        input("p", Kind::Exact, make_.real, any_extents());
        if (choices_.chance(30)) input("q", Kind::Exact, "f64", any_extents());
        input("wild", Kind::Wild, choices_.chance(30) ? "f64" : make_.real, any_extents());
        if (choices_.feature("complex", 50)) input("z", Kind::Complex, make_.any_type(Kind::Complex), any_extents());
    }

    Extents any_extents() { return choices_.among<Extents>({{"N"}, {"M", "N"}, {"M", "N"}, {"M"}}); }

    /// Declares zeros: mostly a result, and otherwise a temporary.
    Assignee declare(Kind kind, const Extents& extents, std::string type = "") {
        if (type.empty()) type = make_.any_type(kind);
        Assignee target{{draft_.fresh("v"), kind, extents}, type};
        const std::string declaration = target.variable.name + ": " + type_text(type, extents);
        if (choices_.chance(25)) {
            draft_.line("let " + declaration);
        } else {
            draft_.results.push_back(declaration);
        }
        return target;
    }

    /// Brings an index for each extent into scope, and gives their ranges.
    std::string enter(const Extents& extents) {
        std::vector<std::string> ranges;
        for (const std::string& extent : extents) {
            make_.indices.push_back({extent == "M" ? "i" : "j", extent});
            ranges.push_back(make_.indices.back().name + ": " + extent);
        }
        return join(ranges);
    }

    static std::string cell_of(const Variable& variable) {
        std::vector<std::string> subscripts;
        for (const std::string& extent : variable.extents) subscripts.emplace_back(extent == "M" ? "i" : "j");
        return subscripts.empty() ? variable.name : fill("$[$]", {variable.name, join(subscripts)});
    }

    std::string value_for(const Assignee& target, int depth) {
        return make_.storable(target.variable.kind, target.type, depth);
    }

    /// A new value for `target` that depends on `old`, one of its earlier values.
    std::string advanced(const Assignee& target, const std::string& old) {
        const std::string fresh = make_.of(target.variable.kind, 2);
        if (target.variable.kind == Kind::Boolean) return fill("$ ^ $", {old, fresh});
        if (target.variable.kind != Kind::Integer) return fill("0.6 * $ + 0.4 * $", {old, fresh});
        const std::string next = fill(choices_.word({"3 * $ + $", "$ + $", "max($, $)", "($ >> 1) ^ $"}), {old, fresh});
        const bool wide = target.type.ends_with("32") || target.type.ends_with("64");
        return wide ? next : fill("$(($) & 127)", {target.type, next});
    }

    Variable add_map() {
        const Kind kind = make_.any_kind();
        const Assignee target = declare(kind, any_extents());
        draft_.line(fill("$[$] = $", {target.variable.name, enter(target.variable.extents), value_for(target, 3)}));
        return target.variable;
    }

    Assignee declare_local(const Extents& extents) {
        const Kind kind = make_.any_kind();
        Assignee local{{draft_.fresh("w"), kind, extents}, make_.any_type(kind)};
        draft_.line(fill("let $: $", {local.variable.name, type_text(local.type, extents)}));
        return local;
    }

    /// Updates `local` a few times, with the loop's end perhaps depending on the cell.
    void add_cell_loop(const Assignee& local) {
        const std::string counter = draft_.fresh("s");
        const std::string range = choices_.chance(40) ? make_.of(Kind::Integer, 1) + " & 3"
                                                      : choices_.word({"3", "4..0 by -1", "min(N, 5)", "1..=6 by 2"});
        draft_.open(fill("for $: $", {counter, range}));
        make_.indices.push_back({counter, ""});
        if (choices_.chance(40)) draft_.line(fill("if $ { break }", {make_.of(Kind::Boolean, 1)}));
        const std::string place =
            local.variable.name + (local.variable.extents.empty() ? "" : fill("[$]", {make_.subscript("4")}));
        draft_.line(fill("$ = $", {place, advanced(local, place)}));
        make_.indices.pop_back();
        draft_.close();
    }

    void add_cell_statement() {
        const Choices::Part part(choices_);
        const int form = choices_.below(4);
        const Assignee local = declare_local(form == 3 ? Extents{"4"} : Extents{});
        const std::string& name = local.variable.name;
        if (form == 3) {
            make_.indices.push_back({draft_.fresh("e"), "4"});
            draft_.line(fill("$[$: 4] = $", {name, make_.indices.back().name, value_for(local, 2)}));
            make_.indices.pop_back();
        } else {
            draft_.line(fill("$ = $", {name, value_for(local, 2)}));
        }
        if (form == 1) {
            draft_.open("if " + make_.of(Kind::Boolean, 2));
            draft_.line(fill("$ = $", {name, advanced(local, name)}));
            draft_.otherwise();
            if (choices_.chance(50)) add_cell_loop(local);
            draft_.close();
        }
        if (form == 2 || (form == 3 && choices_.chance(60))) add_cell_loop(local);
        make_.variables.push_back(local.variable);
    }

    Variable add_block() {
        const Kind kind = make_.any_kind();
        const Assignee target = declare(kind, any_extents());
        const std::size_t outer = make_.variables.size();
        draft_.open("each " + enter(target.variable.extents));
        for (int more = choices_.between(1, 3); more > 0; --more) add_cell_statement();
        if (choices_.feature("assertions", 15)) {
            draft_.line(fill("assert $ % 97 != 50, \"an unlucky cell\"", {make_.of(Kind::Integer, 1)}));
        }
        const std::string write = fill("$ = $", {cell_of(target.variable), value_for(target, 2)});
        draft_.line(choices_.chance(30) ? fill("if $ { $ }", {make_.of(Kind::Boolean, 2), write}) : write);
        draft_.close();
        make_.variables.resize(outer);
        return target.variable;
    }

    /// Reduces [M, N] to a scalar, a row or a column.
    Variable add_reduction() {
        const bool exact = !choices_.chance(30);
        const auto kept = choices_.among<Extents>({{}, {"M"}, {"N"}});
        const Assignee target = declare(exact ? Kind::Integer : Kind::Real, kept, exact ? "i64" : make_.real);
        const std::string left =
            kept.empty() ? target.variable.name : fill("$[$]", {target.variable.name, enter(kept)});
        std::string ranges = enter(kept.empty() ? Extents{"M", "N"} : Extents{kept[0] == "M" ? "N" : "M"});
        if (kept == Extents{"M"} && choices_.chance(30)) ranges = "j: min(i, N)..N";
        // Sums of exact floats are the same in any order.
        const std::string pattern = exact ? choices_.word({"sum[$]($)", "min[$]($)", "max[$]($)", "prod[$]($ | 1)"})
                                          : choices_.word({"sin(0.001 * sum[$]($))", "tanh(max[$]($))"});
        draft_.line(
            fill("$ = " + pattern, {left, ranges, exact ? make_.of(Kind::Integer, 2) : make_.of(Kind::Exact, 0)}));
        return target.variable;
    }

    Variable add_accumulation() {
        const bool exact = !choices_.chance(25);
        const auto bins = choices_.among<Extents>({{"16"}, {}, {"N"}, {"256"}, {"M", "3"}});
        const Assignee target = declare(exact ? Kind::Integer : Kind::Real, bins, exact ? "" : make_.real);
        const std::string ranges = enter({"M", "N"});
        std::vector<std::string> subscripts;
        for (const std::string& extent : bins) subscripts.push_back(make_.subscript(extent));
        const std::string place = target.variable.name + (bins.empty() ? "" : fill("[$]", {join(subscripts)}));
        const std::string amount = exact ? value_for(target, 2) : make_.of(Kind::Exact, 0);
        const std::string update = fill("$ $ $", {place, choices_.word({"+=", "-="}), amount});
        draft_.line(
            fill("each $ { $ }",
                 {ranges, choices_.chance(30) ? fill("if $ { $ }", {make_.of(Kind::Boolean, 1), update}) : update}));
        if (!exact) draft_.line(fill("$ = sin(0.01 * $)", {target.variable.name, target.variable.name}));
        return target.variable;
    }

    /// No two cells collide, since the language leaves open which one wins.
    Variable add_scatter() {
        const auto form = choices_.among<Extents>({{"M - 1 - i, (j + n) % N", "M", "N"},
                                                   {"j, i", "N", "M"},
                                                   {"i * N + j", "(M * N)"},
                                                   {"i, 2 * j + (a[i, j] & 1)", "M", "(2 * N)"},
                                                   {"i, (j + i) % N", "M", "N"}});
        const Assignee target = declare(make_.any_kind(), {form.begin() + 1, form.end()});
        draft_.line(
            fill("each $ { $[$] = $ }", {enter({"M", "N"}), target.variable.name, form[0], value_for(target, 2)}));
        return target.variable;
    }

    Variable add_recurrence() {
        struct Form {
            const char* loops;
            const char* written;
            const char* earlier;
            Extents extents;
        };
        const auto form = choices_.among<Form>({{"j: 1..N", "j", "j - 1", {"N"}},
                                                {"j: N - 3..=0 by -1", "j", "j + 2", {"N"}},
                                                {"i: 1..M", "i, j: N", "i - 1, j", {"M", "N"}},
                                                {"i: 1..M", "i, j: N - 1", "i - 1, j + 1", {"M", "N"}},
                                                {"j: 1..N", "i: M, j", "i, j - 1", {"M", "N"}},
                                                {"i: 1..M { for j: 1..N", "i, j", "i - j % 2, j - 1", {"M", "N"}}});
        const Assignee target = declare(make_.any_kind(), form.extents);
        const std::string& name = target.variable.name;
        enter(form.extents);
        const bool nested = std::string_view(form.loops).find('{') != std::string_view::npos;
        draft_.line(
            fill("for $ { $[$] = $ }$", {form.loops, name, form.written,
                                         advanced(target, fill("$[$]", {name, form.earlier})), nested ? " }" : ""}));
        return target.variable;
    }

    /// A loop or a branch at the top level, around an update of an array or a scalar.
    Variable add_control() {
        const Kind kind = make_.any_kind();
        const Assignee target = declare(kind, choices_.chance(30) ? Extents{} : any_extents());
        const Variable& variable = target.variable;
        const bool loops = choices_.chance(65);
        const auto update = [&] {
            const std::size_t outer = make_.indices.size();
            const std::string left =
                variable.extents.empty() ? variable.name : fill("$[$]", {variable.name, enter(variable.extents)});
            draft_.line(fill("$ = $", {left, advanced(target, cell_of(variable))}));
            make_.indices.resize(outer);
        };
        if (loops) {
            draft_.open("for t: " + choices_.word({"steps", "3", "n % 5", "steps..0 by -2"}));
            make_.indices.push_back({"t", ""});
        }
        if (!loops || choices_.chance(40)) {
            draft_.open("if " + make_.of(Kind::Boolean, 2));
            update();
            draft_.otherwise();
            update();
            draft_.close();
        } else {
            update();
        }
        if (loops && choices_.chance(40)) {
            if (kind == Kind::Integer) make_.variables.push_back(variable);
            draft_.line(fill("if $ % 3 == 1 { break }", {make_.of(Kind::Integer, 1)}));
            if (kind == Kind::Integer) make_.variables.pop_back();
        }
        if (loops) draft_.close();
        return variable;
    }

    /// Operators, sub-arrays and calls on whole arrays.
    Variable add_whole_arrays() {
        const Assignee target = declare(Kind::Integer, {"M", "N"}, choices_.word({"i32", "i64", "u32"}));
        const std::string& name = target.variable.name;
        draft_.line(fill("$ = $", {name, choices_.word({"a", "a * a - n", "where(a > 0, a, ~a)", "max(a, n) // 3"})}));
        const std::string row = draft_.fresh("row");
        const std::string first = draft_.fresh("first");
        draft_.open(choices_.word({"each i: M", "for i: M", "for i: 0..M by 2"}));
        draft_.line(fill("let ($, $) = rotated(a[i], $)", {row, first, choices_.word({"1", "i", "n"})}));
        draft_.line(fill("$[i] $ $ + $", {name, choices_.word({"=", "+=", "*="}), row, first}));
        draft_.close();
        return target.variable;
    }

    void add_statement() {
        const Choices::Part part(choices_);
        const auto add = choices_.among<Variable (General::*)()>(
            {&General::add_map, &General::add_map, &General::add_block, &General::add_block, &General::add_reduction,
             &General::add_accumulation, &General::add_scatter, &General::add_recurrence, &General::add_control,
             &General::add_whole_arrays});
        const Variable computed = (this->*add)();
        make_.variables.push_back(computed);
        make_.indices.clear();
    }

    Choices& choices_;
    Draft draft_;
    Expressions make_;
};

}  // namespace

Sample general_program(Choices& choices) { return General(choices).program(); }

}  // namespace tegula::property
