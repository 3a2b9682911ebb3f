// The interpreter on kernels built by hand, so that these tests depend on no front end.

#include "interp/interp.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <ctime>
#include <limits>

#include "ir/builder.h"

namespace tegula::ir {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<std::int64_t>;

Numbers numbers_in(const Array& array) { return {array.as<std::int64_t>(), array.as<std::int64_t>() + array.size()}; }

class Interp : public testing::Test {
protected:
    ExprId number(std::int64_t value) { return build.index(value); }
    ExprId at(VarId counter, std::int64_t offset = 0) { return build.add(build.read(counter), number(offset)); }
    VarId counter() { return kernel.add(Var{.name = "i", .role = Role::Index}); }

    VarId variable(const std::string& name, const Shape& shape, Type type = Type::I64, Role role = Role::Mutable) {
        Var var{name, type, {}, role};
        for (const std::int64_t extent : shape) var.shape.push_back(number(extent));
        return kernel.add(var);
    }

    VarId input(const std::string& name, const Shape& shape, const Numbers& values) {
        const Array array = call.arguments[name] = Array::zeros(Type::I64, shape);
        std::ranges::copy(values, array.as<std::int64_t>());
        return kernel.inputs.emplace_back(variable(name, shape, Type::I64, Role::Input));
    }

    VarId result(const std::string& name, const Shape& shape, Type type = Type::I64) {
        const VarId var = variable(name, shape, type);
        kernel.results.push_back({name, var});
        add(Declare{var});
        return var;
    }

    /// The result "out", which starts with the values of the input "in".
    VarId result_from(const Numbers& values) {
        const VarId out = result("out", {std::ssize(values)});
        add(Copy{out, input("in", {std::ssize(values)}, values)});
        return out;
    }

    SiteId site(Site::Kind kind, int axes) {
        const auto file = std::make_shared<SourceFile>(SourceFile{"test.teg", "a[i]"});
        return kernel.add(Site{kind, {file, 0, 4}, "a", 0, axes});
    }

    ExprId load(VarId var, std::vector<ExprId> operands, const std::vector<Border>& borders) {
        return kernel.add(Expr{.op = Op::Load,
                               .args = std::move(operands),
                               .var = var,
                               .borders = borders,
                               .site = site(Site::Kind::Read, static_cast<int>(borders.size()))});
    }

    ExprId latest(ExprId load) {
        Expr expr = kernel[load];
        expr.latest = true;
        return kernel.add(expr);
    }

    Each each(VarId var, std::int64_t begin, std::int64_t end, Block body) {
        return {{{var, number(begin), number(end)}}, std::move(body)};
    }
    For loop(VarId var, std::int64_t begin, std::int64_t end, Block body, std::int64_t step = 1) {
        return {{var, number(begin), number(end), step}, std::move(body)};
    }
    static Store store(VarId var, std::vector<ExprId> subscripts, ExprId value, Update update = Update::Set) {
        return Builder::store(var, std::move(subscripts), value, update);
    }

    void add(Stmt stmt) { kernel.body.push_back(std::move(stmt)); }
    Numbers run(const std::string& name = "out") { return numbers_in(interp::run(call).at(name)); }

    /// The value of an expression, or the message with which it fails.
    std::string outcome(ExprId expr) {
        kernel.body.clear();
        kernel.results.clear();
        add(store(result("out", {}), {}, expr));
        try {
            return std::to_string(run()[0]);
        } catch (const Error& error) {
            return error.message().substr(0, error.message().find(';'));
        }
    }

    Call call;
    Kernel& kernel = call.kernel;
    Builder build{kernel};
    const VarId i = counter();
    const VarId j = counter();
};

TEST_F(Interp, EachReadsWhatWasThereBeforeAndLeavesTheArgumentAlone) {
    const VarId out = result_from({1, 2, 3, 4});
    add(loop(j, 0, 2, {each(i, 1, 4, {store(out, {at(i)}, build.load(out, {at(i, -1)}), Update::Add)})}));
    EXPECT_THAT(run(), ElementsAre(1, 4, 8, 12));
    EXPECT_THAT(numbers_in(call.arguments.at("in")), ElementsAre(1, 2, 3, 4));
}

TEST_F(Interp, ForReadsWhatItWrote) {
    const VarId out = result_from({1, 2, 3, 4});
    add(loop(i, 1, 4, {store(out, {at(i)}, build.load(out, {at(i, -1)}), Update::Add)}));
    EXPECT_THAT(run(), ElementsAre(1, 3, 6, 10));
}

TEST_F(Interp, TheOutermostEachDecidesWhatIsSeen) {
    const VarId out = result_from({1, 2, 3});
    const VarId count = result("count", {});
    const ExprId seen = build.add(build.load(out, {at(i, -1)}), build.read(count));
    add(each(i, 1, 3, {each(j, 0, 1, {store(out, {at(i)}, seen), store(count, {}, number(100), Update::Add)})}));
    EXPECT_THAT(run(), ElementsAre(1, 1, 2));
    EXPECT_THAT(run("count"), ElementsAre(200));
}

TEST_F(Interp, ACellsOwnArrayStartsAsZerosAndShowsEachInnerStatement) {
    const VarId out = result("out", {3});
    const VarId own = variable("own", {2});
    const Each swap_and_add =
        each(j, 0, 2, {store(own, {at(j)}, build.add(build.load(own, {build.sub(number(1), at(j))}), at(i)))});
    add(each(i, 0, 3, {Declare{own}, swap_and_add, swap_and_add, store(out, {at(i)}, build.load(own, {number(1)}))}));
    EXPECT_THAT(run(), ElementsAre(0, 2, 4));
}

TEST_F(Interp, ALatestLoadSeesTheCellsOwnWrites) {
    const VarId out = result_from({1, 2, 3});
    const Store triple = store(out, {at(i)}, build.mul(latest(build.load(out, {at(i)})), number(3)));
    add(each(i, 0, 3, {triple, store(out, {at(i)}, number(1), Update::Add), triple}));
    EXPECT_THAT(run(), ElementsAre(12, 21, 30));
}

TEST_F(Interp, CopiesAreIndependent) {
    const VarId out = result_from({1, 2});
    const VarId before = result("before", {2});
    const VarId untouched = result("untouched", {2});
    add(Copy{untouched, kernel.inputs[0]});
    add(store(out, {number(0)}, number(5)));
    add(Copy{before, out});
    add(store(out, {number(1)}, number(6)));
    const NamedArrays results = interp::run(call);
    EXPECT_THAT(numbers_in(results.at("out")), ElementsAre(5, 6));
    EXPECT_THAT(numbers_in(results.at("before")), ElementsAre(5, 2));
    EXPECT_NE(results.at("untouched").data, call.arguments.at("in").data);
}

TEST_F(Interp, ARecurrenceOverRowsTakesLinearTime) {
    constexpr std::int64_t rows = 200'000;
    const VarId out = result("out", {rows, 2});
    const ExprId above = build.load(out, {at(i, -1), at(j)});
    add(loop(i, 1, rows, {each(j, 0, 2, {store(out, {at(i), at(j)}, build.add(above, at(j, 1)))})}));
    const std::clock_t start = std::clock();
    EXPECT_EQ(run().back(), 2 * (rows - 1));
    EXPECT_LT(std::clock() - start, 5 * CLOCKS_PER_SEC);
}

TEST_F(Interp, ASharedOperandIsComputedOnce) {
    ExprId doubled = build.read(input("x", {}, {1}));
    for (int step = 0; step < 60; ++step) doubled = kernel.add(Expr{Op::Add, Type::I64, {doubled, doubled}});
    EXPECT_EQ(outcome(doubled), std::to_string(std::int64_t{1} << 60));
}

TEST_F(Interp, OnlyTheChosenOperandCanFail) {
    const ExprId outside = load(input("a", {2}, {7, 8}), {number(2)}, {Border::Checked});
    const ExprId x = build.read(input("x", {}, {1}));
    EXPECT_EQ(outcome(build.select(build.binary(Op::Eq, x, number(1)), x, outside)), "1");
    EXPECT_EQ(outcome(build.select(build.binary(Op::Ne, x, number(1)), x, outside)),
              "'a[i]' reads index 2, past the end of 'a' (length 2)");
}

TEST_F(Interp, BordersCombineAcrossAxes) {
    using enum Border;
    const VarId a = input("a", {2, 2}, {1, 2, 3, 4});
    const VarId empty = input("empty", {2, 0}, {});
    const auto read = [&](VarId array, Border rows, Border columns, const Numbers& operands) {
        std::vector<ExprId> ids;
        for (const std::int64_t operand : operands) ids.push_back(number(operand));
        return outcome(load(array, ids, {rows, columns}));
    };
    EXPECT_EQ(read(a, Wrap, Nearest, {-5, 9}), "4");
    EXPECT_EQ(read(a, Constant, Constant, {-1, 0, 70, 80}), "70");
    EXPECT_EQ(read(a, Constant, Constant, {-1, 2, 70, 80}), "80");
    EXPECT_EQ(read(a, Mirror, Constant, {-1, 2, 70}), "70");
    EXPECT_EQ(read(a, Constant, Checked, {-1, -3, 70}), "'a[i]' reads index -3 on axis 1, before the start of 'a'");
    EXPECT_EQ(read(empty, Wrap, Constant, {0, 0, 70}), "70");
    EXPECT_EQ(read(empty, Constant, Wrap, {5, 0, 70}), "'a[i]' reads index 0 on axis 1, but 'a' is empty");
}

TEST_F(Interp, AnAccumulationLandsWhereAReadWould) {
    const VarId out = result("out", {3});
    const auto count_under = [&](Border border) {
        kernel.body.resize(1);
        add(each(i, -2, 4, {Store{out, {at(i)}, number(1), Update::Add, {border}, site(Site::Kind::Write, 1)}}));
        return run();
    };
    EXPECT_THAT(count_under(Border::Nearest), ElementsAre(3, 1, 2));
    EXPECT_THAT(count_under(Border::Constant), ElementsAre(1, 1, 1));
    EXPECT_THAT([&] { count_under(Border::Checked); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("test.teg:1:1: error: 'a[i]' writes index -2")));
}

TEST_F(Interp, ALongFloatSumIsAccurate) {
    const VarId sum = result("sum", {}, Type::F32);
    add(each(i, 0, 1'000'000, {store(sum, {}, build.constant(Scalar::real(Type::F32, 0.1)), Update::Add)}));
    EXPECT_EQ(interp::run(call).at("sum").at(0), Scalar::real(Type::F32, 1e5));
}

TEST_F(Interp, LongFloatSumsInAnArrayAreAccurate) {
    const VarId sums = result("sums", {3}, Type::F32);
    const auto term = [&](int slot, double value) {
        return store(sums, {number(slot)}, build.constant(Scalar::real(Type::F32, value)), Update::Add);
    };
    add(each(i, 0, 100'000, {term(0, 0.1), term(1, -0.3), term(2, 1e38)}));
    const Array got = interp::run(call).at("sums");
    EXPECT_EQ(got.at(0), Scalar::real(Type::F32, 1e5 * 0.1F));
    EXPECT_EQ(got.at(1), Scalar::real(Type::F32, 1e5 * -0.3F));
    EXPECT_EQ(got.at(2).as_double(), std::numeric_limits<double>::infinity());
}

TEST_F(Interp, ACellsOwnAdditionsRoundOneByOne) {
    const VarId out = result("out", {1}, Type::F32);
    const auto term = [&](double value) {
        return store(out, {at(i)}, build.constant(Scalar::real(Type::F32, value)), Update::Add);
    };
    add(each(i, 0, 1, {term(1e8), term(1), term(-1e8)}));
    EXPECT_EQ(interp::run(call).at("out").at(0).as_double(), 0);
}

TEST_F(Interp, RangesAtTheEndsOfI64DoNotOverflow) {
    constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
    const VarId out = result("out", {4});
    const auto count = [&](int slot) { return Block{store(out, {number(slot)}, number(1), Update::Add)}; };
    add(loop(i, most - 4, most, count(0), 3));
    add(loop(i, most, -most - 1, count(1), -most));
    add(loop(i, 5, 5, count(2)));
    add(Each{{{i, number(0), number(most)}, {j, number(3), number(0)}}, count(3)});
    EXPECT_THAT(run(), ElementsAre(2, 3, 0, 0));
}

TEST_F(Interp, BreakLeavesTheNearestForAndBoundsAreEvaluatedOnce) {
    const VarId out = result("out", {});
    const For inner =
        loop(j, 0, 9, {If{build.binary(Op::Eq, at(j), number(2)), {Break{}}}, store(out, {}, number(1), Update::Add)});
    add(For{{i, number(0), at(out, 3)}, {inner}});
    EXPECT_THAT(run(), ElementsAre(6));
}

TEST_F(Interp, AFailedAssertionEndsTheCall) {
    add(Assert{build.boolean(false), site(Site::Kind::Assertion, 0)});
    EXPECT_THAT([&] { run(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("assertion failed: a")));
}

TEST_F(Interp, ComplexResultsComeBackAsComplex) {
    const VarId z = result("z", {3, 2}, Type::F32);
    kernel[z].complex = true;
    add(store(z, {number(2), number(1)}, build.constant(Scalar::real(Type::F32, 1.5))));
    const Array array = interp::run(call).at("z");
    EXPECT_EQ(format_type(array.type, array.shape), "c64[3]");
    EXPECT_EQ(array.as<float>()[5], 1.5);
}

TEST_F(Interp, AResultTooLargeForMemoryIsAnError) {
    result("out", {1 << 25, 1 << 25});
    EXPECT_THAT([&] { run(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("not enough memory for 'out'")));
}

TEST_F(Interp, ProgressRisesToNearlyOne) {
    for (int part = 0; part < 2; ++part) add(loop(i, 0, 100, {each(j, 0, 5000, {})}));
    std::vector<double> fractions;
    interp::run(call, [&](double fraction) { fractions.push_back(fraction); });
    ASSERT_GT(fractions.size(), 10U);
    EXPECT_TRUE(std::ranges::is_sorted(fractions));
    EXPECT_LT(fractions.front(), 0.1);
    EXPECT_NEAR(fractions.back(), 0.95, 0.05);
}

}  // namespace
}  // namespace tegula::ir
