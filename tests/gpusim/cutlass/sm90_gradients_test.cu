// CUTLASS's Hopper kernels for a convolution's gradients, for the uses of TMA's im2col mode that a square forward pass
// leaves open: which axis comes first, boxes that are summed down their columns, and corners inside the image.
#include <cutlass/kernel_hardware_info.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>

// These need the ones above.
#include <cutlass/conv/collective/collective_builder.hpp>
#include <cutlass/conv/device/conv_universal_adapter.hpp>
#include <cutlass/conv/kernel/conv_universal.hpp>

#include "tests/gpusim/cutlass/problem.h"

namespace {

using cute::Int;
using cutlass::bfloat16_t;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm90;
using cutlass::conv::Operator;
using cutlass::layout::TensorNHWC;
namespace conv = cutlass::conv;
namespace epilogue = cutlass::epilogue;

constexpr int kBatch = 3;
constexpr int kChannels = 72;
constexpr int kFilters = 40;

struct Axis {
  int length;
  int window;
  int stride;
  int pad;

  int outputs() const { return (length + 2 * pad - window) / stride + 1; }
  int input(int output, int tap) const { return output * stride - pad + tap; }
};

struct Layer {
  Axis down;
  Axis across;
  std::vector<bfloat16_t> x = random_values<bfloat16_t>(kBatch * down.length * across.length * kChannels, 1);
  std::vector<bfloat16_t> w = random_values<bfloat16_t>(kFilters * taps() * kChannels, 2);
  std::vector<bfloat16_t> dy = random_values<bfloat16_t>(pixels() * kFilters, 3);

  int taps() const { return down.window * across.window; }
  int pixels() const { return kBatch * down.outputs() * across.outputs(); }

  std::vector<float> gradient(Operator pass) const {
    std::vector<float> dx(x.size());
    std::vector<float> dw(w.size());
    for (int pixel = 0; pixel < pixels(); ++pixel) {
      const int line = pixel / across.outputs();
      for (int tap = 0; tap < taps(); ++tap) {
        const int row = down.input(line % down.outputs(), tap / across.window);
        const int col = across.input(pixel % across.outputs(), tap % across.window);
        if (row < 0 || row >= down.length || col < 0 || col >= across.length) continue;
        const int input = (line / down.outputs() * down.length + row) * across.length + col;
        for (int i = 0; i < kFilters * kChannels; ++i) {
          const int in_x = input * kChannels + i % kChannels;
          const int in_w = (i / kChannels * taps() + tap) * kChannels + i % kChannels;
          const float factor = dy[pixel * kFilters + i / kChannels];
          dx[in_x] += factor * static_cast<float>(w[in_w]);
          dw[in_w] += factor * static_cast<float>(x[in_x]);
        }
      }
    }
    return pass == Operator::kDgrad ? dx : dw;
  }
};

template <Operator kPass, class Tile, class ResultLayout>
void check_gradient(const Layer& layer, cutlass::detail::TagToStrideC_t<ResultLayout> strides) {
  using Cluster = cute::Shape<Int<1>, Int<1>, Int<1>>;
  using Epilogue = typename epilogue::collective::CollectiveBuilder<
      Sm90, OpClassTensorOp, Tile, Cluster, epilogue::collective::EpilogueTileAuto, float, float, float, ResultLayout,
      4, float, ResultLayout, 4, epilogue::TmaWarpSpecialized>::CollectiveOp;
  using Mainloop =
      typename conv::collective::CollectiveBuilder<Sm90, OpClassTensorOp, kPass, bfloat16_t, TensorNHWC, 8, bfloat16_t,
                                                   TensorNHWC, 8, float, Tile, Cluster, conv::collective::StageCount<4>,
                                                   conv::collective::KernelScheduleAuto>::CollectiveOp;
  using Problem = conv::ConvProblemShape<kPass, 2>;
  using Kernel = conv::kernel::ConvUniversal<Problem, Mainloop, Epilogue>;
  using Conv = conv::device::ConvUniversalAdapter<Kernel>;

  const Axis& down = layer.down;
  const Axis& across = layer.across;
  const typename Problem::TensorExtent x{kBatch, down.length, across.length, kChannels};
  const typename Problem::TensorExtent w{kFilters, down.window, across.window, kChannels};
  const typename Problem::SpatialExtent padding{down.pad, across.pad};
  const typename Problem::SpatialExtent stride{down.stride, across.stride};
  const typename Problem::SpatialExtent dilation{1, 1};
  const Problem problem(conv::Mode::kCrossCorrelation, x, w, padding, padding, stride, dilation, 1);

  const std::vector<float> expected = layer.gradient(kPass);
  const DeviceArray<bfloat16_t> a(layer.dy);
  const DeviceArray<bfloat16_t> b(kPass == Operator::kDgrad ? layer.w : layer.x);
  const DeviceArray<float> result(expected.size());
  const typename Conv::Arguments arguments{
      problem, {a.data(), b.data()}, {{1, 0}, result.data(), strides, result.data(), strides}};
  ASSERT_EQ(Conv::can_implement(arguments), cutlass::Status::kSuccess);
  ASSERT_EQ(Conv().run(arguments), cutlass::Status::kSuccess);
  EXPECT_EQ(result.to_host(), expected);
}

// The padding is taller than the window, which puts the bounding box's corner inside dy.
TEST(CutlassIm2col, FindsADataGradient) {
  using Tile = cute::Shape<Int<64>, Int<64>, cute::Shape<Int<64>>>;
  const Layer layer{.down = {7, 2, 1, 2}, .across = {10, 4, 1, 1}};
  const int64_t pixel = kChannels;
  const int64_t line = layer.across.length * pixel;
  check_gradient<Operator::kDgrad, Tile, TensorNHWC>(
      layer, cute::make_stride(cute::make_stride(pixel, line, layer.down.length * line), Int<1>{}, Int<0>{}));
}

TEST(CutlassIm2col, FindsAWeightGradient) {
  using Tile = cute::Shape<Int<64>, cute::Shape<Int<64>>, cute::Shape<Int<64>>>;
  const Layer layer{.down = {13, 2, 3, 0}, .across = {18, 5, 2, 2}};
  const int64_t tap = kChannels;
  const int64_t line = layer.across.window * tap;
  check_gradient<Operator::kWgrad, Tile, cutlass::layout::TensorKCSR>(
      layer, cute::make_stride(layer.down.window * line, cute::make_stride(Int<1>{}, tap, line), Int<0>{}));
}

}  // namespace
