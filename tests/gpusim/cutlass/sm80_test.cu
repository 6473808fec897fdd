// CUTLASS's Ampere kernels: cp.async, ldmatrix and mma.sync as code that we did not write uses them.
#include <cutlass/conv/kernel/default_conv2d_fprop.h>
#include <cutlass/gemm/device/gemm.h>

// This needs the ones above.
#include <cutlass/conv/device/implicit_gemm_convolution.h>

#include "tests/gpusim/cutlass/problem.h"

namespace {

using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm80;
using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
using cutlass::layout::TensorNHWC;
using Epilogue = cutlass::epilogue::thread::LinearCombination<float, 4, float, float>;
using Swizzle = cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>;
constexpr int kStages = 3;

template <class T, class LayoutA, class LayoutB, int kDepth>
void check_gemm() {
  using Gemm = cutlass::gemm::device::Gemm<T, LayoutA, T, LayoutB, float, RowMajor, float, OpClassTensorOp, Sm80,
                                           GemmShape<64, 64, 32>, GemmShape<32, 32, 32>, GemmShape<16, 8, kDepth>,
                                           Epilogue, Swizzle, kStages>;
  // Only k is ragged. For rows past the edge this kernel multiplies shared memory that it never wrote and drops the
  // sums, and gpusim reports that read.
  const GemmProblem<T, LayoutA, LayoutB> p{128, 192, 264};
  const cutlass::Status status = Gemm()({{p.m, p.n, p.k},
                                         {p.a.data(), p.layout_a},
                                         {p.b.data(), p.layout_b},
                                         {p.c.data(), p.n},
                                         {p.d.data(), p.n},
                                         {p.kAlpha, p.kBeta}});
  ASSERT_EQ(status, cutlass::Status::kSuccess);
  EXPECT_EQ(p.d.to_host(), p.expected());
}

TEST(CutlassSm80, MultipliesBf16) { check_gemm<cutlass::bfloat16_t, RowMajor, ColumnMajor, 16>(); }
TEST(CutlassSm80, MultipliesTransposedF16) { check_gemm<cutlass::half_t, ColumnMajor, RowMajor, 8>(); }
TEST(CutlassSm80, MultipliesTransposedBf16) { check_gemm<cutlass::bfloat16_t, ColumnMajor, RowMajor, 16>(); }
TEST(CutlassSm80, MultipliesTf32) { check_gemm<cutlass::tfloat32_t, RowMajor, ColumnMajor, 8>(); }
TEST(CutlassSm80, MultipliesTransposedTf32) { check_gemm<cutlass::tfloat32_t, ColumnMajor, RowMajor, 8>(); }

TEST(CutlassSm80, Convolves) {
  using T = cutlass::bfloat16_t;
  using Kernel = cutlass::conv::kernel::DefaultConv2dFprop<
      T, TensorNHWC, T, TensorNHWC, float, TensorNHWC, float, OpClassTensorOp, Sm80, GemmShape<64, 64, 32>,
      GemmShape<32, 32, 32>, GemmShape<16, 8, 16>, Epilogue, Swizzle, kStages, cutlass::arch::OpMultiplyAdd>::Kernel;
  const ConvProblem<T> p;
  const cutlass::Tensor4DCoord x(p.kBatch, p.kHeight, p.kWidth, p.kChannels);
  const cutlass::Tensor4DCoord w(p.kFilters, p.kWindow, p.kWindow, p.kChannels);
  const cutlass::Tensor4DCoord y(p.kBatch, p.kOutHeight, p.kOutWidth, p.kFilters);
  const cutlass::Tensor4DCoord padding(p.kPad, p.kPad, p.kPad, p.kPad);
  const cutlass::MatrixCoord stride(p.kStride, p.kStride);
  const cutlass::MatrixCoord dilation(1, 1);
  const cutlass::conv::Conv2dProblemSize size(x, w, padding, stride, dilation, y);
  const cutlass::Status status =
      cutlass::conv::device::ImplicitGemmConvolution<Kernel>()({size,
                                                                {p.x.data(), TensorNHWC::packed(x)},
                                                                {p.w.data(), TensorNHWC::packed(w)},
                                                                {p.y.data(), TensorNHWC::packed(y)},
                                                                {p.y.data(), TensorNHWC::packed(y)},
                                                                {1, 0}});
  ASSERT_EQ(status, cutlass::Status::kSuccess);
  EXPECT_EQ(p.y.to_host(), p.expected());
}

}  // namespace
