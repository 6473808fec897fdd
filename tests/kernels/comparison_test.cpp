// The other tests are only as good as their comparison, so these plant the faults that it has to find.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/cases/table.h"

namespace ringlet::cases {
namespace {

using testing::HasSubstr;

// What the comparison says when `fault` follows a correct 2 x 5 sum.
std::string verdict_after(const std::function<void(const Arguments&)>& fault) {
  const auto backend = make_reference_backend();
  const Case sound = add(matrix(2, 5));
  Case faulty = sound;
  faulty.call = [&](Backend& host, const Arguments& args) {
    sound.call(host, args);
    fault(args);
  };
  const Contents start = starting_contents(sound);
  return difference(sound, run(*backend, sound, start), run(*backend, faulty, start));
}

TEST(Comparison, FindsAWrongValue) {
  EXPECT_THAT(verdict_after([](const Arguments& args) { args["sum"].row(1)[4] += 1e-6F; }), HasSubstr("sum[1, 4]"));
}

TEST(Comparison, AllowsBf16OneStepOfRoundingUnlessTheResultIsExact) {
  const auto verdict = [](const Case& fp32, const std::string& name, double wrong) {
    Case test = at_precision(fp32, Precision::bf16);
    Contents expected = starting_contents(test);
    Contents actual = expected;
    Dice unused;
    expected[name] = listed({300})(test.operand(name).shape, unused);
    actual[name] = listed({wrong})(test.operand(name).shape, unused);
    return difference(test, expected, actual);
  };
  EXPECT_EQ(verdict(matmul({1, 1, 1}), "c", 302), "");
  EXPECT_THAT(verdict(matmul({1, 1, 1}), "c", 304), HasSubstr("is 304, not 300"));
  EXPECT_THAT(verdict(add(matrix(1, 1)), "sum", 302), HasSubstr("is 302, not 300"));
}

TEST(Comparison, FindsNan) {
  EXPECT_THAT(verdict_after([](const Arguments& args) { args["sum"].row(0)[0] = NAN; }), HasSubstr("is nan"));
}

TEST(Comparison, FindsPaddingThatIsNotZero) {
  EXPECT_THAT(verdict_after([](const Arguments& args) { args["sum"].row(0)[5] = 1e-30F; }), HasSubstr("padding"));
}

TEST(Comparison, FindsAChangedInput) {
  EXPECT_THAT(verdict_after([](const Arguments& args) { args["a"].row(0)[0] = 2; }), HasSubstr("input a"));
}

TEST(Comparison, FindsWritesOnEitherSideOfABuffer) {
  EXPECT_THROW(verdict_after([](const Arguments& args) { args["sum"].row(0)[-1] = 0; }), Error);
  EXPECT_THROW(verdict_after([](const Arguments& args) { args["sum"].row(2)[0] += 1; }), Error);
}

TEST(Comparison, FindsAnOutputThatNeitherSideWroteEvenWhereNanIsExpected) {
  const Case test = with_special_values(add(matrix(2, 5)), "a");
  const Contents untouched = starting_contents(test);
  EXPECT_THAT(difference(test, untouched, untouched), HasSubstr("sum[0, 0]"));
}

}  // namespace
}  // namespace ringlet::cases
