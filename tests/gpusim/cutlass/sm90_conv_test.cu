// CUTLASS's Hopper convolution, for TMA's im2col mode. Its headers and those of the GEMM cannot share a file.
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
using cutlass::layout::TensorNHWC;
namespace conv = cutlass::conv;
namespace epilogue = cutlass::epilogue;

TEST(CutlassSm90, ConvolvesThroughTmaIm2colWithMulticast) {
  using Tile = cute::Shape<Int<64>, Int<64>, cute::Shape<Int<64>>>;
  using Cluster = cute::Shape<Int<2>, Int<2>, Int<1>>;
  using Epilogue =
      epilogue::collective::CollectiveBuilder<Sm90, OpClassTensorOp, Tile, Cluster,
                                              epilogue::collective::EpilogueTileAuto, float, float, float, TensorNHWC,
                                              4, float, TensorNHWC, 4, epilogue::TmaWarpSpecialized>::CollectiveOp;
  using Mainloop = conv::collective::CollectiveBuilder<
      Sm90, OpClassTensorOp, conv::Operator::kFprop, bfloat16_t, TensorNHWC, 8, bfloat16_t, TensorNHWC, 8, float, Tile,
      Cluster, conv::collective::StageCount<4>, conv::collective::KernelScheduleAuto>::CollectiveOp;
  using Problem = conv::ConvProblemShape<conv::Operator::kFprop, 2>;
  using Kernel = conv::kernel::ConvUniversal<Problem, Mainloop, Epilogue>;
  using Conv = conv::device::ConvUniversalAdapter<Kernel>;

  const ConvProblem<bfloat16_t> p;
  const Problem::TensorExtent x{p.kBatch, p.kHeight, p.kWidth, p.kChannels};
  const Problem::TensorExtent w{p.kFilters, p.kWindow, p.kWindow, p.kChannels};
  const Problem::ShapePadding padding{p.kPad, p.kPad};
  const Problem::TraversalStride stride{p.kStride, p.kStride};
  const Problem::ShapeDilation dilation{1, 1};
  const Problem problem(conv::Mode::kCrossCorrelation, x, w, padding, padding, stride, dilation, 1);
  Kernel::StrideC stride_y{};
  const int64_t pixel = p.kFilters;
  cute::get<0>(stride_y) = cute::make_stride(pixel, p.kOutWidth * pixel, p.kOutHeight * p.kOutWidth * pixel);
  const Conv::Arguments arguments{
      problem, {p.x.data(), p.w.data()}, {{1, 0}, p.y.data(), stride_y, p.y.data(), stride_y}};
  ASSERT_EQ(Conv::can_implement(arguments), cutlass::Status::kSuccess);
  ASSERT_EQ(Conv().run(arguments), cutlass::Status::kSuccess);
  EXPECT_EQ(p.y.to_host(), p.expected());
}

}  // namespace
