// Batch norm.
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

TEST_P(Kernels, BatchNormMatchesInEveryForm) {
  for (const int64_t channels : {1, 3, 4, 8, 30, 64, 110}) {
    for (const bool learns : {true, false}) {
      for (const bool residual : {false, true}) {
        const Images in{dice.between(2, 4), dice.between(3, 5), dice.between(3, 5), channels};
        const NormCaseOptions options{any_act(), residual, learns, dice.between(1, 4), dice.coin(), 0, any_mode()};
        check(norm_backward(in, options));
      }
    }
  }
}

TEST_P(Kernels, BatchNormMatchesWhenSeveralBlocksShareASum) {
  for (const Images& in : {Images{5, 11, 13, 70}, Images{7, 31, 33, 3}}) {
    check(norm_backward(in, {.residual = true}));
    check(norm_backward(in, {.valid = 2, .among_ranks = true}));
  }
}

TEST_P(Kernels, BatchNormMatchesOnARankWithoutValidRows) {
  check(norm_backward({2, 3, 3, 16}, {.residual = true, .valid = 0, .among_ranks = true}));
}

TEST_P(Kernels, BatchNormStaysAccurateFarFromZero) {
  const float centre = GetParam().options.precision == Precision::bf16 ? 60 : 1000;  // Beyond, bf16 has no digits left.
  check(norm_backward({6, 15, 15, 24}, {.act = Act::none, .centre = centre}));
}

TEST_P(KnownAnswers, BatchNormCountsOnlyValidRowsAndLearnsTheUnbiasedVariance) {
  check(norm_forward({3, 1, 1, 1}, {.act = Act::none, .valid = 2}),
        {{"x", {1, 5, 100}}, {"weight", {2}}, {"bias", {1}}, {"running_mean", {1}}, {"running_variance", {4}}},
        {{"y", {-1, 3, 0}}, {"moments", {2, 3, 8}}, {"running_mean", {1.5}}, {"running_variance", {5}}});
}

TEST_P(KnownAnswers, BatchNormLearnsNothingFromOneValue) {
  check(norm_forward({1, 1, 1, 1}), {{"x", {7}}, {"bias", {1}}, {"running_mean", {1}}, {"running_variance", {4}}},
        {{"y", {1}}, {"running_mean", {1}}, {"running_variance", {4}}});
}

TEST_P(LargeKernels, BatchNormMatchesOnSeveralMegabytes) {
  check(norm_backward({9, 56, 56, 64}, {.residual = true, .valid = 8}));
  check(norm_backward({16, 7, 7, 512}, {.act = Act::none, .centre = 30}));
}

}  // namespace
}  // namespace ringlet::cases
