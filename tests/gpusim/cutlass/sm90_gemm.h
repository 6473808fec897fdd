// Builds one of CUTLASS's Hopper GEMMs and checks its result.
#pragma once

#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>

#include "tests/gpusim/cutlass/problem.h"

namespace sm90 {

using cute::Int;
using cutlass::bfloat16_t;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm90;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
namespace epilogue = cutlass::epilogue;
namespace gemm = cutlass::gemm;

template <int kM, int kN, int kK>
using Shape = cute::Shape<Int<kM>, Int<kN>, Int<kK>>;

// CUTLASS's stride of a matrix: the dimension that is not contiguous has the pitch.
template <class Stride>
Stride with_pitch(int64_t pitch) {
  Stride stride{};
  cute::get<cute::is_static_v<decltype(cute::get<0>(stride))> ? 1 : 0>(stride) = pitch;
  return stride;
}

template <class T, class LayoutA, class LayoutB, class Tile, class Cluster, class Schedule, class EpilogueSchedule,
          class Result = float, class EpilogueTile = epilogue::collective::EpilogueTileAuto>
void check_gemm() {
  constexpr int kAlignment = 16 / sizeof(T);
  using Epilogue =
      typename epilogue::collective::CollectiveBuilder<Sm90, OpClassTensorOp, Tile, Cluster, EpilogueTile, float, float,
                                                       float, RowMajor, 4, Result, RowMajor, 16 / sizeof(Result),
                                                       EpilogueSchedule>::CollectiveOp;
  using Mainloop =
      typename gemm::collective::CollectiveBuilder<Sm90, OpClassTensorOp, T, LayoutA, kAlignment, T, LayoutB,
                                                   kAlignment, float, Tile, Cluster, gemm::collective::StageCount<4>,
                                                   Schedule>::CollectiveOp;
  using Kernel = gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;
  using Gemm = gemm::device::GemmUniversalAdapter<Kernel>;

  const GemmProblem<T, LayoutA, LayoutB, Result> p{328, 200, 424};
  const auto stride_c = with_pitch<typename Kernel::StrideC>(p.n);
  typename Gemm::Arguments arguments{gemm::GemmUniversalMode::kGemm,
                                     {p.m, p.n, p.k, 1},
                                     {p.a.data(), with_pitch<typename Kernel::StrideA>(p.layout_a.stride(0)),
                                      p.b.data(), with_pitch<typename Kernel::StrideB>(p.layout_b.stride(0))},
                                     {{p.kAlpha, p.kBeta}, p.c.data(), stride_c, p.d.data(), stride_c}};
  arguments.hw_info.sm_count = 4;  // So that a persistent block takes several tiles.
  ASSERT_EQ(Gemm::can_implement(arguments), cutlass::Status::kSuccess);
  ASSERT_EQ(Gemm().run(arguments), cutlass::Status::kSuccess);
  EXPECT_EQ(p.d.to_host(), p.expected());
}

}  // namespace sm90
