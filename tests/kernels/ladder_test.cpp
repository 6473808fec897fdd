#include "kernels/cuda/ladder/ladder.h"

#include <gmock/gmock.h>

#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cuda::ladder {

void PrintTo(const Rung& rung, std::ostream* out) {
  *out << (rung.options.tier == Tier::wgmma ? "CudaWgmma_" : "Cuda_") << rung.name;
}

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

// More than a tile each way with a ragged rest, and less than one. The last product laps a ring of stages.
std::vector<cases::Case> ragged_cases(Operation operation) {
  if (operation == Operation::matmul) {
    return {cases::matmul({131, 13, 37}), cases::matmul({3, 133, 70}), cases::matmul({67, 70, 5}),
            cases::matmul({5, 9, 600})};
  }
  return {cases::conv_forward({{2, 5, 4, 125}, 35, {3, 1, 1}}, false),
          cases::conv_forward({{2, 9, 8, 3}, 3, {{4, 2}, {2, 3}, {2, 1}}}, false),
          cases::conv_forward({{1, 3, 4, 1}, 6, {1}}, false), cases::conv_forward({{1, 3, 19, 10}, 6, {2}}, false)};
}

class Ladder : public testing::TestWithParam<Rung> {};

TEST_P(Ladder, RungMatchesOnRaggedShapes) {
  const Rung& rung = GetParam();
  if (const std::string why = cases::why_no_gpu(rung.options); !why.empty()) GTEST_SKIP() << why;
  const std::shared_ptr<Backend> backend = make_backend(0, rung);
  for (const cases::Case& test : ragged_cases(rung.operation)) {
    cases::expect_as_reference(*backend, cases::at_precision(test, rung.options.precision));
  }
}

INSTANTIATE_TEST_SUITE_P(, Ladder, testing::ValuesIn(rungs().begin(), rungs().end()),
                         testing::PrintToStringParamName());

TEST(CudaLadder, LowRungsRefuseWhatTheyDoNotCompute) {
  if (const std::string why = cases::why_no_gpu(); !why.empty()) GTEST_SKIP() << why;
  const auto expect_refusal = [](const char* rung, const cases::Case& test, const char* reason) {
    EXPECT_THAT([&] { cases::run(*make_backend(0, rung_named(rung)), test, cases::starting_contents(test)); },
                ThrowsMessage<Error>(AllOf(HasSubstr(rung), HasSubstr(reason))));
  };
  expect_refusal("naive", cases::matmul({8, 8, 8}, {.bias = true}), "bias");
  expect_refusal("naive", cases::matmul({8, 8, 8, true}), "transposed");
  expect_refusal("prefetch", cases::matmul({8, 8, 3}), "padded");
  expect_refusal("direct", cases::conv_forward({{1, 4, 4, 1}, 8, {3}, Act::relu}, false), "activation");
}

TEST(LadderTable, AnUnknownRungIsAnsweredWithTheNames) {
  EXPECT_THAT([] { rung_named("fastest"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("\"fastest\""), HasSubstr("coalesced"), HasSubstr("im2col"))));
}

}  // namespace
}  // namespace ringlet::cuda::ladder
