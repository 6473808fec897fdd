// The wgmma tier: which shapes it takes, how it cuts them up, and the tiles and laps that small problems seldom reach.
#include <gtest/gtest.h>

#include <map>
#include <utility>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/hopper/launch.h"
#include "kernels/cuda/hopper/schedule.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

namespace hopper = cuda::hopper;

constexpr CudaOptions kWgmma{Precision::bf16, Tier::wgmma};
constexpr cuda::Device kH100{.multiprocessors = kH100Multiprocessors, .capability = 90, .options = kWgmma};

// A letter for each pass that the tier takes: forward, data gradient and weight gradient.
std::string passes_taken(const Conv& conv, const cuda::Device& device = kH100) {
  return std::string(hopper::takes_forward(device, conv) ? "f" : "") +
         (hopper::takes_data_gradient(device, conv) ? "d" : "") +
         (hopper::takes_weight_gradient(device, conv) ? "w" : "");
}

TEST(WarpgroupRule, TakesThePassesWhosePatchesFillOverHalfABox) {
  EXPECT_EQ(passes_taken({{2, 13, 13, 192}, 384, kSame3}), "fdw");
  EXPECT_EQ(passes_taken({{2, 14, 14, 32}, 64, kSame3}), "d");
  EXPECT_EQ(passes_taken({{2, 14, 14, 33}, 32, kSame3}), "fw");
}

TEST(WarpgroupRule, LeavesWhatTmaCannotDescribe) {
  EXPECT_EQ(passes_taken({{2, 224, 224, 3}, 64, {11, 4, 2}}), "");
  EXPECT_EQ(passes_taken({{2, 9, 9, 64}, 3, kSame3}), "f");
  EXPECT_EQ(passes_taken({{2, 30, 30, 64}, 64, {9, 9}}), "d");
  EXPECT_EQ(passes_taken({{2, 9, 9, 64}, 64, {1, 2}}), "fw");
  EXPECT_EQ(passes_taken({{2, 9, 9, 64}, 64, {3, 1, 200}}), "");

  const auto with_pitch = [](int64_t pitch) { return View{nullptr, DType::bf16, 10, 10, pitch}; };
  EXPECT_TRUE(hopper::takes_matmul(kH100, with_pitch(16), with_pitch(24), with_pitch(11)));
  EXPECT_FALSE(hopper::takes_matmul(kH100, with_pitch(12), with_pitch(16), with_pitch(16)));
  EXPECT_FALSE(hopper::takes_matmul(kH100, with_pitch(16), with_pitch(16), with_pitch(72)));
}

TEST(WarpgroupRule, LeavesAForwardPassWhosePoolIsFused) {
  EXPECT_EQ(passes_taken({{2, 8, 8, 64}, 64, kSame3, Act::relu, {2, 2}}), "dw");
  EXPECT_EQ(passes_taken({{2, 8, 8, 64}, 64, kSame3, Act::relu, {3, 2}}), "fdw");
}

TEST(WarpgroupRule, TakesNothingUnlessChosen) {
  EXPECT_EQ(passes_taken({{2, 13, 13, 192}, 384, kSame3}, {.options = {Precision::bf16, Tier::mma}}), "");
}

TEST(WarpgroupSchedule, LargeProductsTakeTheWidestTileAndAreNotSplit) {
  const hopper::Schedule schedule = hopper::plan({64, 64, 64}, {2, 4}, kH100Multiprocessors);
  EXPECT_EQ(schedule.tile_width, 4);
  EXPECT_EQ(schedule.splits, 1);
}

TEST(WarpgroupSchedule, ADenseLayerAtBatch32KeepsNearlyEveryMultiprocessorBusy) {
  const hopper::Schedule schedule = hopper::plan({1, 64, 144}, {2, 4}, kH100Multiprocessors);
  EXPECT_GE(schedule.tasks(), 128);
  EXPECT_LE(schedule.tasks(), kH100Multiprocessors);
}

TEST(WarpgroupSchedule, TasksTakeEveryStepOfEveryTileOnceAndNoneIsEmpty) {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    const hopper::Boxes size{dice.between(1, dice.coin() ? 5 : 80), dice.between(1, 12), dice.between(1, 500)};
    const hopper::Schedule schedule = hopper::plan(size, {1, 2, 3, 4}, static_cast<int>(dice.between(1, 200)));
    std::map<std::pair<int, int>, int> steps_done;
    for (int index = 0; index < schedule.tasks(); ++index) {
      const hopper::Task task = schedule.task(index);
      ASSERT_LT(task.first_step, task.end_step);
      ASSERT_EQ(std::exchange(steps_done[{task.top, task.left}], task.end_step), task.first_step);
    }
    for (int top = 0; top < size.down; top += hopper::kConsumers) {
      for (int left = 0; left < size.across; left += schedule.tile_width) {
        ASSERT_EQ((steps_done[{top, left}]), size.deep);
      }
    }
  }
}

class CudaHopper : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::string why = why_no_gpu(kWgmma); !why.empty()) GTEST_SKIP() << why;
  }

  // On one multiprocessor the tile that fits best wins, and a single block takes every task. On many, sums are split.
  static void check(const Case& test, int multiprocessors) {
    expect_as_reference(*cuda::make_backend(0, multiprocessors, kWgmma), at_precision(test, Precision::bf16));
  }

  static void check_passes(const Conv& conv, const std::string& taken, int multiprocessors,
                           const ConvBackwardOptions& options = {}) {
    ASSERT_EQ(passes_taken(conv), taken);
    check(conv_forward(conv), multiprocessors);
    check(conv_backward(conv, options), multiprocessors);
  }
};

class LargeCudaHopper : public CudaHopper {};

// Two tiles of five or seven steps: the ring wraps within a task and between tasks.
TEST_F(CudaHopper, MatmulMatchesOnEveryTileAndTranspose) {
  for (const Matmul& sizes : {Matmul{150, 101, 390}, {131, 250, 270}}) {
    for (const bool transpose_a : {false, true}) {
      for (const bool transpose_b : {false, true}) {
        const Matmul product{sizes.m, sizes.n, sizes.k, transpose_a, transpose_b, Act::relu};
        check(matmul(product, {.bias = true, .mode = Write::accumulate, .f32_output = transpose_a}), 1);
      }
    }
  }
}

TEST_F(CudaHopper, MatmulMatchesWhenBlocksTakeUnequalNumbersOfTiles) { check(matmul({270, 530, 20}), 4); }

TEST_F(CudaHopper, MatmulMatchesWhenItsSumsAreSplit) {
  ASSERT_GT(hopper::plan({1, 3, 27}, {2, 4}, kH100Multiprocessors).splits, 1);
  check(matmul({.m = 30, .n = 141, .k = 1700, .transpose_b = true, .act = Act::relu}, {true, Write::accumulate}),
        kH100Multiprocessors);
}

TEST_F(CudaHopper, ConvMatchesOnEveryTile) {
  for (const int64_t channels : {60, 110, 130, 250}) {
    check_passes({{3, 7, 6, channels}, channels, {{2, 1}, 1, {1, 0}}, Act::relu}, "fdw", 1);
  }
}

TEST_F(CudaHopper, ConvMatchesOnOddGeometry) {
  const ConvBackwardOptions accumulating{.dx = Write::accumulate, .dw = Write::accumulate};
  check_passes({{3, 9, 12, 40}, 35, {{4, 3}, {3, 2}, {2, 1}}}, "fdw", 2, accumulating);
  check_passes({{2, 3, 4, 33}, 40, {2, 1, {3, 4}}}, "fdw", 2);     // Outputs that see only padding.
  check_passes({{1, 2, 3, 40}, 40, {{5, 4}, 1, 2}}, "fdw", 2);     // A window larger than the image.
  check_passes({{70, 2, 2, 40}, 40, {2}}, "fdw", 2);               // One output pixel an image.
  check_passes({{2, 20, 11, 40}, 9, {2, {8, 3}}}, "fw", 2);        // Strides that skip inputs.
  check_passes({{2, 6, 7, 5}, 70, {3, 2}}, "d", 2, accumulating);  // A last row that no window covers.
}

TEST_F(CudaHopper, ConvMatchesWhenItsSumsAreSplit) {
  ASSERT_GT(hopper::plan({1, 2, 21}, {2, 4}, kH100Multiprocessors).splits, 1);
  check_passes({{3, 21, 22, 40}, 12, {{1, 2}}}, "fw", kH100Multiprocessors, {.dw = Write::accumulate});
  ASSERT_GT(hopper::plan({1, 1, 25}, {1, 2, 3, 4}, kH100Multiprocessors).splits, 1);
  check_passes({{1, 5, 6, 40}, 40, {5, 1, 2}, Act::relu}, "fdw", kH100Multiprocessors);
}

TEST_F(CudaHopper, ConvMatchesOnTheNetworksLayers) {
  check_passes({{1, 4, 4, 64}, 192, {5, 1, 2}, Act::relu, {3, 2}}, "fdw", 2);
  check_passes({{1, 3, 3, 192}, 384, kSame3, Act::relu}, "fdw", 2);
  check_passes({{2, 4, 4, 32}, 64, {5, 1, 2}, Act::relu, {2, 2}}, "d", 2);
  check_passes({{2, 4, 4, 60}, 90, kSame3, Act::relu, {2, 2}}, "dw", 2);
  check_passes({{2, 3, 3, 110}, 130, kSame3, Act::relu}, "fdw", 2);
  check_passes({{2, 3, 3, 130}, 40, kSame3, Act::relu}, "fdw", 2);
}

TEST_F(CudaHopper, ACapturedProductKeepsItsTensorMaps) {
  const std::shared_ptr<Backend> backend = make_cuda_backend(0, kWgmma);
  const Case test = at_precision(conv_forward({{1, 5, 6, 40}, 40, {5, 1, 2}}), Precision::bf16);
  const Contents start = starting_contents(test);
  const StagedCase staged(*backend, test, start, Memory::guarded);
  const std::function<void()> replay = backend->capture([&] { staged.call(); });
  const Contents eager = run(*backend, test, start);  // On other memory, so with other maps.
  replay();
  EXPECT_EQ(bit_difference(test, eager, staged.contents()), "");
}

TEST_F(LargeCudaHopper, MatmulMatchesAcrossBandsOfTiles) { check(matmul({2200, 600, 330}), 5); }

TEST_F(LargeCudaHopper, ConvMatchesOnAlexNetsLayersAtFullSize) {
  check_passes({{2, 27, 27, 64}, 192, {5, 1, 2}, Act::relu, {3, 2}}, "fdw", 8);
  check_passes({{2, 13, 13, 384}, 256, kSame3, Act::relu}, "fdw", kH100Multiprocessors);
  check_passes({{2, 13, 13, 256}, 256, kSame3, Act::relu, {3, 2}}, "fdw", 8);
}

}  // namespace
}  // namespace ringlet::cases
