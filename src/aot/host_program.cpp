#include "aot/host_program.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "aot/host_function.h"
#include "support/overloaded.h"

namespace tegula::aot {
namespace {

using lower::HostStep;
using lower::HostSteps;
using Use = lower::BufferArgument::Use;

/// Every variable whose memory the step may touch or pass on.
void add_mentions(const HostStep& step, ir::VarSet& vars) {
    const auto in_all = [&](const HostSteps& steps) {
        for (const HostStep& inner : steps) add_mentions(inner, vars);
    };
    std::visit(Overloaded{
                   [&](const lower::Launch& launch) {
                       for (const lower::BufferArgument& buffer : launch.buffers)
                           vars.insert({buffer.var, buffer.donor});
                   },
                   [&](const ir::Declare& declare) { vars.insert(declare.var); },
                   [&](const ir::Copy& copy) {
                       vars.insert({copy.to, copy.from});
                   },
                   [&](const lower::HostLoop& loop) { in_all(loop.body); },
                   [&](const lower::HostBranch& branch) {
                       in_all(branch.then);
                       in_all(branch.otherwise);
                   },
                   [](const auto&) {},
               },
               step.node());
}

/// Such as "i64 H" if `typed`, and otherwise "H".
Words argument_list(const HostFunction& function, const ir::Kernel& kernel, bool typed, Words first = {}) {
    for (const Argument& argument : function.used_arguments())
        first.push_back(typed ? fmt::format("{} {}", type_name(kernel[argument.var].type), argument.c_name)
                              : argument.c_name);
    return first;
}

class PlanPrinter {
public:
    PlanPrinter(const Interface& interface, const driver::Variant& variant, const Words& entries, HostProgram& program)
        : out(interface, variant.kernel(), variant.derived),
          kernel_(variant.kernel()),
          lowered_kernels_(variant.planned->lowered.kernels),
          target_(interface.target),
          entries_(entries),
          program_(program) {
        const HostSteps& steps = variant.planned->lowered.host;
        std::map<ir::VarId, std::size_t> last_uses;
        for (std::size_t i = 0; i < steps.size(); ++i) {
            ir::VarSet vars;
            add_mentions(steps[i], vars);
            for (const ir::VarId var : vars) last_uses[var] = i;
            mentioned_.merge(vars);
        }
        for (const ir::VarId input : kernel_.inputs) {
            if (mentioned_.contains(input)) out.array(input);
        }
        // What follows the last launch need give nothing back.
        std::size_t end = steps.size();
        while (end > 0 && std::holds_alternative<lower::Release>(steps[end - 1])) --end;
        for (std::size_t i = 0; i < end; ++i) {
            print(steps[i]);
            for (const ir::VarId input : kernel_.inputs) {
                if (i + 1 < end && last_uses.contains(input) && last_uses.at(input) == i) release(input);
            }
        }
        Words results;
        for (const ir::Result& result : kernel_.results) results.push_back("&" + out.array(result.var));
        out.lines(filled(out.indented("call.finish({"), results, ",", "});"));
    }

    HostFunction out;

private:
    void release(ir::VarId var) { out.line(fmt::format("call.release({});", out.array(var))); }

    void print(const HostSteps& steps) {
        for (const HostStep& step : steps) {
            print(step);
            if (std::holds_alternative<ir::Break>(step)) break;
        }
    }

    void print(const HostStep& step) {
        // What follows a failed check may never end. A loop looks now and then.
        if (loops_ == 0 && !std::holds_alternative<lower::Release>(step) && std::exchange(may_have_failed_, false))
            out.line("call.listen();");
        std::visit([&](const auto& node) { statement(node); }, step.node());
    }

    std::string use_of(const lower::BufferArgument& buffer) {
        if (buffer.use == Use::Failure) return "failures()";
        const std::string name = out.array(buffer.var);
        if (buffer.place) {
            const std::string symbol =
                target_ == driver::Target::Cuda ? ", kernels::" + emit::constant_name(buffer.place->number) : "";
            return fmt::format("reads_constant({}, {}{})", name, buffer.place->bytes, symbol);
        }
        const std::string donor = buffer.donor && buffer.use != Use::Update ? ", &" + out.array(buffer.donor) : "";
        switch (buffer.use) {
            case Use::Read: return fmt::format("reads({})", name);
            case Use::Shared: return fmt::format("shares({})", name);
            case Use::Update: return fmt::format("updates({})", name);
            case Use::Duplicate: return fmt::format("duplicates({})", name);
            case Use::Replace: return fmt::format("replaces({}{})", name, donor);
            default: internal_error("a kernel that is printed heeds the stop word");
        }
    }

    void statement(const lower::Launch& launch) {
        program_.most_buffers = std::max(program_.most_buffers, launch.buffers.size());
        program_.most_scalars = std::max(program_.most_scalars, launch.scalars.size());
        Words uses;
        for (const lower::BufferArgument& buffer : launch.buffers) uses.push_back(use_of(buffer));
        if (is_idle(kernel_, launch)) {
            if (!uses.empty()) out.lines(filled(out.indented("call.hand_over({"), uses, ",", "});"));
            return;
        }
        may_have_failed_ =
            may_have_failed_ || (target_ != driver::Target::Cpu && std::ranges::count(uses, "failures()") > 0);
        Words grid = {out.value(launch.tasks, "tasks"), std::to_string(launch.scratch_bytes)};
        if (target_ != driver::Target::Cpu)
            grid.insert(grid.end(), {std::to_string(launch.block_x), std::to_string(launch.block_y)});
        Words scalars;
        for (std::size_t i = 0; i < launch.scalars.size(); ++i) {
            const std::string name = Names().fresh(kernel_[lowered_kernels_[launch.kernel].scalars[i]].name);
            const std::string value = out.value(launch.scalars[i], name);
            scalars.push_back(value.starts_with(name) && value.find(' ') == std::string::npos
                                  ? value
                                  : fmt::format("/*{}=*/{}", name, value));
        }
        const std::string margin = out.indented("            {");
        const std::string arguments = scalars.empty()
                                          ? filled(margin, uses, ",", "});")
                                          : filled(margin, uses, ",", "},\n") + filled(margin, scalars, ",", "});");
        out.line(fmt::format("call.launch(kernels::{}, {{{}}},\n{}", entries_[launch.kernel], fmt::join(grid, ", "),
                             arguments));
    }

    void statement(const ir::Declare& declare) {
        out.line(fmt::format("call.{}({});", kernel_[declare.var].starts_unset ? "declare" : "clear",
                             out.array(declare.var)));
    }

    void statement(const ir::Copy& copy) {
        const std::string from = out.array(copy.from);
        out.line(fmt::format("call.assign({}, {});", out.array(copy.to), from));
    }

    void statement(const lower::Release& node) {
        const ir::Role role = kernel_[node.var].role;
        if (mentioned_.contains(node.var) && role != ir::Role::Input && role != ir::Role::Table) release(node.var);
    }

    void statement(const lower::HostLoop& loop) {
        ++loops_;
        out.loop(loop.range, [&] { print(loop.body); });
        --loops_;
    }

    void statement(const lower::HostBranch& branch) {
        const std::string head = fmt::format("if ({})", out.value(branch.condition, "holds"));
        out.block(
            head, [&] { print(branch.then); }, branch.otherwise.empty() ? "}" : "");
        const bool may_have_failed = may_have_failed_;
        if (!branch.otherwise.empty()) out.block("} else", [&] { print(branch.otherwise); });
        may_have_failed_ = may_have_failed_ || may_have_failed;
    }

    void statement(const ir::Break&) { out.line("break;"); }

    const ir::Kernel& kernel_;
    const std::vector<lower::DeviceKernel>& lowered_kernels_;
    driver::Target target_;
    const Words& entries_;
    HostProgram& program_;
    ir::VarSet mentioned_;
    int loops_ = 0;
    bool may_have_failed_ = false;
};

/// Each requirement gets the next free status.
void compare_shapes(Interface& interface, const ir::Kernel& kernel, HostFunction& out) {
    std::set<std::pair<ir::ExprId, ir::ExprId>> compared;
    for (const ir::Requirement& requirement : kernel.requirements) {
        const auto& [left, right, place, message] = requirement;
        if (left == right || !compared.emplace(left, right).second) continue;
        if (const ir::ExprId test = fixing_test(kernel, requirement)) {
            out.line(fmt::format("if (!({})) return TEGULA_SPECIALISED;", out.value(test)));
            continue;
        }
        const int status = interface.messages.empty() ? first_check : interface.messages.rbegin()->first + 1;
        const std::string first = formula(interface, kernel, left);
        interface.messages[status] =
            located(place, replaced(replaced(message, "{0}", first), "{1}", formula(interface, kernel, right)));
        const std::string one = out.operand_of_comparison(left);
        out.line(fmt::format("if ({} != {}) return {};", one, out.operand_of_comparison(right), status));
    }
}

/// Declares the list, and gives what stands for it.
std::string list_arrays(const Interface& interface, Argument::Kind kind, const std::string& list, HostFunction& out) {
    Words arrays;
    for (const Argument& argument : interface.arguments) {
        if (argument.kind == kind)
            arrays.push_back(fmt::format("{{{}, {}}}", argument.c_name, out.bytes(argument.var)));
    }
    if (arrays.empty()) return "{}";
    out.lines(filled(out.indented(fmt::format("Given {}[] = {{", list)), arrays, ",", "};"));
    return list;
}

}  // namespace

ir::ExprId fixing_test(const ir::Kernel& kernel, const ir::Requirement& requirement) {
    const ir::Expr& left = kernel[requirement.left];
    const bool fixes = left.op == ir::Op::Convert && kernel[left.args[0]].type == Type::Bool &&
                       ir::integer_of(kernel, requirement.right) == 1;
    return fixes ? left.args[0] : ir::ExprId{};
}

HostProgram print_host(Interface& interface, const ir::Kernel& kernel, const std::vector<driver::Variant>& variants,
                       const Kernels& kernels) {
    interface.messages = kernels.messages;
    HostProgram program;
    HostFunction dispatch(interface, kernel);
    compare_shapes(interface, kernel, dispatch);
    const std::string parameters = list_arrays(interface, Argument::Kind::Array, "parameters", dispatch);
    const std::string results = list_arrays(interface, Argument::Kind::Result, "results", dispatch);

    std::set<std::string> used;
    const auto pass = [&](const HostFunction& function, Words first = {}) {
        Words names = argument_list(function, kernel, false, std::move(first));
        used.insert(names.begin(), names.end());
        return names;
    };
    bool is_total = false;
    for (std::size_t i = 0; i < variants.size() && !is_total; ++i) {
        const driver::Variant& variant = variants[i];
        const std::string name = fmt::format("plan_{}", i + 1);
        is_total = ir::integer_of(variant.kernel(), variant.condition) == 1;
        if (!is_total) {
            HostFunction test(interface, variant.kernel(), variant.derived);
            test.lines(filled(test.indented("return "), test.conditions(variant.condition), " &&", ";"));
            program.text +=
                filled(fmt::format("bool {}_serves(", name), argument_list(test, kernel, true), ",", ") {\n") +
                test.body() + "}\n\n";
            dispatch.lines(filled(dispatch.indented(fmt::format("if ({}_serves(", name)), pass(test), ",", ")) {"));
        }
        const PlanPrinter plan(interface, variant, kernels.entries[i], program);
        program.text += paragraph("/// ", variant.planned->plan.report.schedule);
        program.text +=
            filled(fmt::format("void {}(", name), argument_list(plan.out, kernel, true, {"Call& call"}), ",", ") {\n") +
            plan.out.body() + "}\n\n";
        const std::string margin = dispatch.indented(is_total ? "" : "    ");
        dispatch.lines(fmt::format("{}return Call::run(Device({}), {}, {}, [&](Call& call) {{", margin,
                                   interface.target == driver::Target::Cuda ? "stream" : "", parameters, results));
        dispatch.lines(filled(fmt::format("{}    {}(", margin, name), pass(plan.out, {"call"}), ",", ");"));
        dispatch.lines(margin + (is_total ? "});" : "});\n    }"));
    }
    if (!is_total) dispatch.line("return TEGULA_SPECIALISED;");

    // The checks come before anything is worked out from the sizes.
    std::string checks;
    Words sizes;
    for (const Argument& argument : interface.arguments) {
        if (argument.kind == Argument::Kind::Size) sizes.push_back(argument.c_name);
        if (argument.kind == Argument::Kind::Scalar && !used.contains(argument.c_name))
            checks += fmt::format("    (void){};\n", argument.c_name);
    }
    if (kernels.needs_instructions) checks += "    if (!has_instructions()) return TEGULA_WRONG_PROCESSOR;\n";
    if (!sizes.empty()) checks += filled("    if (!are_sizes({", sizes, ",", "})) return TEGULA_BAD_SIZE;\n");
    program.text += filled("int dispatch(", interface.declarations(), ",", ") {\n") + checks + dispatch.body() + "}\n";
    return program;
}

}  // namespace tegula::aot
