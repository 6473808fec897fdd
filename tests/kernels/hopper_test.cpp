// The wgmma tier: which shapes it takes, how it cuts them up, and the tiles and laps that small problems seldom reach.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>
#include <map>
#include <set>
#include <utility>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/hopper/launch.h"
#include "kernels/cuda/hopper/schedule.h"
#include "kernels/cuda/hopper/startup_check.h"
#include "kernels/cuda/hopper/tensor_maps.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"
#include "tests/kernels/gpus.h"

namespace ringlet::cases {
namespace {

namespace hopper = cuda::hopper;
using hopper::FilterTiles;
using hopper::kBox;
using hopper::PixelTiles;
using hopper::Rectangle;
using hopper::SampleTiles;
using hopper::Schedule;
using hopper::WeightTiles;

constexpr CudaOptions kWgmma{Precision::bf16, Tier::wgmma};
constexpr cuda::Device kH100{.multiprocessors = kH100Multiprocessors, .shared = kH100Shared, .options = kWgmma};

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
  EXPECT_EQ(passes_taken({{2, 9, 9, 64}, 3, kSame3}), "");
  EXPECT_EQ(passes_taken({{2, 30, 30, 64}, 64, {9, 9}}), "d");
  EXPECT_EQ(passes_taken({{2, 9, 9, 64}, 64, {1, 2}}), "fw");
  EXPECT_EQ(passes_taken({{2, 9, 9, 64}, 64, {3, 1, 200}}), "");
}

TEST(WarpgroupRule, TakesADenseLayersThreeProducts) {
  const View rows{nullptr, DType::bf16, 10, 10, 16};
  const View floats{nullptr, DType::f32, 10, 10, 16};
  uint16_t storage alignas(16) = 0;
  const View bias{&storage, DType::bf16, 1, 10, 16};
  const auto takes = [&](const Matmul& product, Slot c, View addend = {}) {
    return hopper::takes_matmul(kH100, product, rows, rows, addend, c);
  };
  EXPECT_TRUE(takes({.transpose_b = true, .act = Act::relu}, overwrite(rows), bias));
  EXPECT_TRUE(takes({}, accumulate(rows)));
  EXPECT_TRUE(takes({.transpose_a = true}, accumulate(floats)));

  EXPECT_FALSE(takes({.transpose_b = true}, accumulate(rows)));
  EXPECT_FALSE(takes({.act = Act::relu}, overwrite(rows)));
  EXPECT_FALSE(takes({}, overwrite(rows), bias));
  EXPECT_FALSE(takes({}, overwrite(floats)));
  EXPECT_FALSE(takes({.transpose_a = true}, overwrite(rows)));
  EXPECT_FALSE(takes({.transpose_a = true, .transpose_b = true}, overwrite(floats)));
}

TEST(WarpgroupRule, LeavesMatricesWhoseRowsTmaCannotReach) {
  const auto takes = [](int64_t a, int64_t b, int64_t c) {
    const auto with_pitch = [](int64_t pitch) { return View{nullptr, DType::bf16, 10, 10, pitch}; };
    return hopper::takes_matmul(kH100, {}, with_pitch(a), with_pitch(b), {}, overwrite(with_pitch(c)));
  };
  EXPECT_TRUE(takes(16, 24, 64));
  EXPECT_FALSE(takes(12, 16, 16));
  EXPECT_FALSE(takes(16, 12, 16));
  EXPECT_FALSE(takes(16, 16, 12));
  EXPECT_FALSE(takes(16, 16, 72));
}

TEST(WarpgroupRule, TakesNothingUnlessChosen) {
  EXPECT_EQ(passes_taken({{2, 13, 13, 192}, 384, kSame3}, {.options = {Precision::bf16, Tier::mma}}), "");
}

TEST(WarpgroupSchedule, LargeProductsTakeTheWidestTileInPairsOnEveryMultiprocessor) {
  for (const int64_t side : {4096 / kBox, 8192 / kBox}) {
    const Schedule schedule = SampleTiles::plan({side, side, side}, kH100Multiprocessors);
    EXPECT_EQ(schedule.tile, (Rectangle{2, 4}));
    EXPECT_EQ(schedule.cluster, (Rectangle{2, 1}));
    EXPECT_EQ(schedule.splits.value(), 1);
    EXPECT_EQ(schedule.blocks(), kH100Multiprocessors);
  }
}

TEST(WarpgroupSchedule, ADenseLayerAtBatch32KeepsNearlyEveryMultiprocessorBusy) {
  const Schedule schedule = SampleTiles::plan({1, 64, 144}, kH100Multiprocessors);
  EXPECT_EQ(schedule.tile.tall, 1);
  EXPECT_GE(schedule.blocks(), 128);
  EXPECT_EQ(schedule.jobs(), schedule.clusters);
}

TEST(WarpgroupSchedule, TilesFitEveryWidthOfLayer) {
  for (int64_t filters = 64; filters <= 384; filters += 64) {
    const Schedule schedule = PixelTiles::plan({3000, filters / kBox, 18}, kH100Multiprocessors);
    const int64_t covered = round_up(filters, int64_t{schedule.tile.wide} * schedule.cluster.wide * kBox);
    EXPECT_EQ(covered, filters == 320 ? 384 : filters);
  }
}

TEST(WarpgroupSchedule, TasksTakeEveryStepOfEveryTileOnceAndNoneIsEmpty) {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    const hopper::Boxes size{dice.between(1, dice.coin() ? 5 : 80), dice.between(1, 12), dice.between(1, 500)};
    const auto multiprocessors = static_cast<int>(dice.between(1, 200));
    const Schedule schedule = (dice.coin() ? PixelTiles::plan : FilterTiles::plan)(size, multiprocessors);
    ASSERT_LE(schedule.blocks(), multiprocessors);
    ASSERT_TRUE(schedule.splits.value() == 1 || schedule.jobs() == schedule.clusters);
    std::map<std::pair<int, int>, int> steps_done;
    for (int block = 0; block < schedule.blocks(); ++block) {
      const hopper::Seat seat = schedule.seat(block);
      for (int job = seat.cluster; job < schedule.jobs(); job += schedule.clusters) {
        const hopper::Task task = schedule.task(job, seat);
        ASSERT_LT(task.first_step, task.end_step);
        ASSERT_EQ(std::exchange(steps_done[{task.top, task.left}], task.end_step), task.first_step);
      }
    }
    for (int top = 0; top < size.down; top += schedule.tile.tall) {
      for (int left = 0; left < size.across; left += schedule.tile.wide) {
        ASSERT_EQ((steps_done[{top, left}]), size.deep);
      }
    }
  }
}

Schedule schedule_of(const Matmul& product, int multiprocessors) {
  return (product.transpose_a ? WeightTiles::plan : SampleTiles::plan)(hopper::size_in_boxes(product), multiprocessors);
}

Schedule forward_schedule(const Conv& conv, int multiprocessors) {
  return PixelTiles::plan(hopper::forward_size(conv), multiprocessors);
}

Schedule data_gradient_schedule(const Conv& unstrided, int multiprocessors) {
  return PixelTiles::plan(hopper::data_gradient_size(unstrided, cuda::phases_of(unstrided).front()), multiprocessors);
}

Schedule weight_gradient_schedule(const Conv& conv, int multiprocessors) {
  return FilterTiles::plan(hopper::weight_gradient_size(conv), multiprocessors);
}

TEST(WarpgroupStartUp, ProbesEveryKindOfPath) {
  std::vector<Schedule> schedules;
  for (const auto& [forward, multiprocessors] : hopper::kDenseProbes) {
    const auto [dx, dw] = hopper::gradients_of(forward);
    for (const Matmul& product : {forward, dx, dw}) schedules.push_back(schedule_of(product, multiprocessors));
  }
  std::set<bool> strided;
  for (const auto& [conv, multiprocessors] : hopper::kConvProbes) {
    EXPECT_EQ(passes_taken(conv), "fdw");
    strided.insert(conv.window.stride.area() > 1);
    schedules.push_back(forward_schedule(conv, multiprocessors));
    schedules.push_back(weight_gradient_schedule(conv, multiprocessors));
  }
  const auto any = [&](const auto& holds) { return std::ranges::any_of(schedules, holds); };
  EXPECT_EQ(strided.size(), 2);
  EXPECT_TRUE(any([](const Schedule& one) { return one.splits.value() > 1; }));
  EXPECT_TRUE(any([](const Schedule& one) { return one.jobs() > one.clusters; }));
  for (const int consumers : {1, 2, 3}) {
    EXPECT_TRUE(any([&](const Schedule& one) { return one.tile.tall == consumers; })) << consumers;
  }
  for (const Rectangle cluster : {Rectangle{1, 1}, {2, 1}, {1, 2}, {2, 2}}) {
    EXPECT_TRUE(any([&](const Schedule& one) { return one.cluster == cluster; })) << cluster.tall << cluster.wide;
  }
}

template <Rectangle... kTiles>
std::vector<Rectangle> each_of(hopper::Tiles<kTiles...> /*tiles*/) {
  return {kTiles...};
}

// A length that ends within the last of so many boxes.
int64_t ragged(int boxes) { return int64_t{boxes} * kBox - 13; }

class CudaHopper : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::string why = why_no_gpu(kWgmma); !why.empty()) GTEST_SKIP() << why;
  }

  // On one multiprocessor the tile that fits best wins, and a single block takes every task. On more, blocks form
  // clusters, and on many, sums are split.
  static void check(const Case& test, int multiprocessors) {
    expect_as_reference(*cuda::make_backend(0, multiprocessors, kWgmma), at_precision(test, Precision::bf16));
  }

  static Matmul forward(int64_t m, int64_t n, int64_t k) { return {m, n, k, false, true, Act::relu}; }
  static Matmul data_gradient(int64_t m, int64_t n, int64_t k) { return {m, n, k}; }
  static Matmul weight_gradient(int64_t m, int64_t n, int64_t k) { return {m, n, k, true}; }

  // With the options that a dense layer gives this product. Only a gradient accumulates.
  static void check_dense(const Matmul& product, int multiprocessors, Write mode = Write::overwrite) {
    const bool is_forward = product.transpose_b;
    check(matmul(product,
                 {.bias = is_forward, .mode = is_forward ? Write::overwrite : mode, .f32_output = product.transpose_a}),
          multiprocessors);
  }

  static void check_passes(const Conv& conv, const std::string& taken, int multiprocessors,
                           const ConvBackwardOptions& options = {}) {
    ASSERT_EQ(passes_taken(conv), taken);
    check(conv_forward(conv), multiprocessors);
    check(conv_backward(conv, options), multiprocessors);
  }
};

class LargeCudaHopper : public CudaHopper {};

constexpr ConvBackwardOptions kAccumulating{.dx = Write::accumulate, .dw = Write::accumulate};

// Nine steps are more than any ring has stages.
TEST_F(CudaHopper, MatmulMatchesOnEveryTile) {
  const auto check_on = [](Rectangle tile, const auto& kind) {
    const Matmul product = kind(ragged(tile.tall), ragged(tile.wide), ragged(9));
    ASSERT_EQ(schedule_of(product, 1).tile, tile);
    check_dense(product, 1, tile.wide == 4 ? Write::accumulate : Write::overwrite);
  };
  for (const Rectangle tile : each_of(SampleTiles{})) {
    check_on(tile, forward);
    check_on(tile, data_gradient);
  }
  for (const Rectangle tile : each_of(WeightTiles{})) check_on(tile, weight_gradient);
}

// An odd number of steps, so that the blocks' turns and the ring's laps fall differently in each task.
TEST_F(CudaHopper, MatmulMatchesWhenClustersTakeUnequalNumbersOfTasks) {
  for (const auto& [product, cluster] : {std::pair{forward(20, ragged(17), 130), Rectangle{1, 2}},
                                         {data_gradient(ragged(9), 70, 130), Rectangle{2, 1}}}) {
    const Schedule schedule = schedule_of(product, 4);
    ASSERT_EQ(schedule.cluster, cluster);
    ASSERT_NE(schedule.jobs() % schedule.clusters, 0);
    check_dense(product, 4);
  }
}

TEST_F(CudaHopper, MatmulMatchesInClustersOfFour) {
  for (const auto& kind : {forward, data_gradient, weight_gradient}) {
    const Matmul product = kind(kind == weight_gradient ? 130 : 70, 130, 130);
    ASSERT_EQ(schedule_of(product, 20).cluster, (Rectangle{2, 2}));
    check_dense(product, 20, Write::accumulate);
  }
}

TEST_F(CudaHopper, MatmulMatchesWhenItsSumsAreSplit) {
  for (const auto& kind : {forward, data_gradient, weight_gradient}) {
    const Matmul product = kind(30, 141, 1700);
    ASSERT_GT(schedule_of(product, kH100Multiprocessors).splits.value(), 3);
    check_dense(product, kH100Multiprocessors, Write::accumulate);
  }
}

TEST_F(CudaHopper, AnInfiniteFactorLeavesThePaddingZeroAndNanPassesARelu) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const auto& kind : {forward, data_gradient, weight_gradient}) {
    const Matmul product = kind(5, 5, 5);
    Case test = refilled(matmul(product, {.f32_output = product.transpose_a}), "a", listed(std::vector(25, kInfinity)));
    test.makes_nan = true;
    check(test, 1);
  }
}

// The side that a tile does not depend on is wide, so that no kernel for narrow layers takes these.
TEST_F(CudaHopper, ConvMatchesOnEveryTile) {
  constexpr int64_t kWide = 130;
  const Window two_taps{{2, 1}, 1, {1, 0}};
  for (const Rectangle tile : each_of(PixelTiles{})) {
    const Conv to_tile{{tile.tall, 7, 7, kWide}, ragged(tile.wide), two_taps, Act::relu};
    ASSERT_EQ(forward_schedule(to_tile, 1).tile, tile);
    check(conv_forward(to_tile), 1);
    const Conv from_tile{{tile.tall, 7, 7, ragged(tile.wide)}, kWide, two_taps};
    ASSERT_EQ(data_gradient_schedule(from_tile, 1).tile, tile);
    check(conv_backward(from_tile, {.dw = Write::skip}), 1);
  }
  for (const Rectangle tile : each_of(FilterTiles{})) {
    const Conv conv{{7, 7, 7, ragged(2)}, ragged(tile.tall), tile.wide == 4 ? two_taps : Window{1}};
    ASSERT_EQ(weight_gradient_schedule(conv, 1).tile, tile);
    check(conv_backward(conv, {.dx = Write::skip}), 1);
  }
}

TEST_F(CudaHopper, ConvMatchesWhenPatchesGoToSeveralBlocks) {
  constexpr int kMultiprocessors = 20;
  const Conv conv{{4, 7, 7, 130}, 70, {{2, 1}, 1, {1, 0}}, Act::relu};
  ASSERT_EQ(forward_schedule(conv, kMultiprocessors).cluster, (Rectangle{2, 2}));
  ASSERT_EQ(data_gradient_schedule(conv, kMultiprocessors).cluster.wide, 2);
  ASSERT_EQ(weight_gradient_schedule(conv, kMultiprocessors).cluster, (Rectangle{2, 2}));
  check_passes(conv, "fdw", kMultiprocessors, kAccumulating);
}

TEST_F(CudaHopper, ConvMatchesOnOddGeometry) {
  check_passes({{3, 9, 12, 100}, 35, {{4, 3}, {3, 2}, {2, 1}}}, "fdw", 2, kAccumulating);
  check_passes({{2, 3, 4, 33}, 100, {2, 1, {3, 4}}}, "fdw", 2);      // Outputs that see only padding.
  check_passes({{1, 2, 3, 100}, 40, {{5, 4}, 1, 2}}, "fdw", 2);      // A window larger than the image.
  check_passes({{70, 2, 2, 100}, 40, {2}}, "fdw", 2);                // One output pixel an image.
  check_passes({{2, 20, 11, 100}, 9, {2, {8, 3}}}, "fw", 2);         // Strides that skip inputs.
  check_passes({{2, 6, 7, 5}, 100, {3, 2}}, "d", 2, kAccumulating);  // A last row that no window covers.
}

TEST_F(CudaHopper, ConvMatchesWhenItsSumsAreSplit) {
  const Conv many_pixels{{3, 23, 23, 130}, 12, {1}};
  ASSERT_GT(weight_gradient_schedule(many_pixels, kH100Multiprocessors).splits.value(), 1);
  check_passes(many_pixels, "fw", kH100Multiprocessors, kAccumulating);
  const Conv many_taps{{1, 5, 6, 130}, 130, kSame3, Act::relu};
  ASSERT_GT(forward_schedule(many_taps, kH100Multiprocessors).splits.value(), 1);
  ASSERT_GT(data_gradient_schedule(many_taps, kH100Multiprocessors).splits.value(), 1);
  check_passes(many_taps, "fdw", kH100Multiprocessors);
}

TEST_F(CudaHopper, ConvMatchesOnTheNetworksLayers) {
  check_passes({{1, 4, 4, 64}, 192, {5, 1, 2}, Act::relu, {3, 2}}, "fdw", 2);
  check_passes({{1, 3, 3, 192}, 384, kSame3, Act::relu}, "fdw", 2);
  check_passes({{2, 4, 4, 32}, 64, {5, 1, 2}, Act::relu, {2, 2}}, "d", 2);
  check_passes({{2, 4, 4, 60}, 90, kSame3, Act::relu, {2, 2}}, "fdw", 2);
  check_passes({{2, 3, 3, 110}, 130, kSame3, Act::relu}, "fdw", 2);
  check_passes({{2, 3, 3, 130}, 40, kSame3, Act::relu}, "fdw", 2);
}

TEST_F(CudaHopper, ACapturedProductKeepsItsTensorMaps) {
  const std::shared_ptr<Backend> backend = make_cuda_backend(0, kWgmma);
  const Case test = at_precision(conv_forward({{1, 5, 6, 130}, 40, kSame3}), Precision::bf16);
  const Contents start = starting_contents(test);
  const StagedCase staged(*backend, test, start, Memory::guarded);
  const std::function<void()> replay = backend->capture([&] { staged.call(); });
  const Contents eager = run(*backend, test, start);  // On other memory, so with other maps.
  replay();
  EXPECT_EQ(bit_difference(test, eager, staged.contents()), "");
}

// Loses one pixel from the sums of a convolution's weight gradient.
struct FaultyConv final : cuda::OnDevice<ConvKernels> {
  using OnDevice::OnDevice;

  ConvBytes bytes(const Conv& conv) const override { return conv_kernels(device_)->bytes(conv); }
  void forward(const Conv& conv, const ConvViews& views, void* workspace) override {
    conv_kernels(device_)->forward(conv, views, workspace);
  }
  void backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients, void* workspace) override {
    const View pixel = views.x.some_rows(views.x.rows - 1, 1);
    cudaMemsetAsync(pixel.data, 0, pixel.bytes(), device_.stream);
    conv_kernels(device_)->backward(conv, views, gradients, workspace);
  }
};

TEST_F(CudaHopper, AWrongResultAtStartUpEndsWithAdvice) {
  using testing::HasSubstr;
  const auto spoil = [](const cuda::Device& device, Families& families) {
    families.conv = std::make_shared<FaultyConv>(device);
    return "";
  };
  const auto faulty = [&](int) {
    return std::make_shared<cuda::GpuBackend>(0, cuda::describe_device(0, kWgmma), spoil);
  };
  EXPECT_THAT([&] { hopper::check_against_mma(0, faulty); },
              testing::ThrowsMessage<Error>(testing::AllOf(HasSubstr("start-up check on GPU 0"),
                                                           HasSubstr("weight gradient of a small convolution"),
                                                           HasSubstr("use --kernels mma"))));
}

TEST_F(LargeCudaHopper, MatmulMatchesAcrossBandsOfTiles) { check(matmul({2200, 600, 330}), 5); }

// Only on a real GPU do the splits of a tile run at the same time, and finish its pieces between them.
TEST_F(LargeCudaHopper, MatmulMatchesWhenSplitsFillTheGpu) {
  const Matmul product = forward(100, 1000, 3100);
  const Schedule schedule = schedule_of(product, kH100Multiprocessors);
  ASSERT_GT(schedule.splits.value(), 1);
  ASSERT_GT(schedule.blocks(), 100);
  check_dense(product, kH100Multiprocessors);
}

TEST_F(LargeCudaHopper, ConvMatchesOnAlexNetsLayersAtFullSize) {
  check_passes({{2, 27, 27, 64}, 192, {5, 1, 2}, Act::relu, {3, 2}}, "fdw", 8);
  check_passes({{2, 13, 13, 384}, 256, kSame3, Act::relu}, "fdw", kH100Multiprocessors);
  check_passes({{2, 13, 13, 256}, 256, kSame3, Act::relu, {3, 2}}, "fdw", 8);
}

}  // namespace
}  // namespace ringlet::cases
