// Every wgmma that the Hopper tier issues, from CuTe. Shared memory is filled by ordinary stores through CuTe's
// layouts, so no mistake in the simulator's TMA can make up for one in its wgmma.
#include <cute/tensor.hpp>

#include "tests/gpusim/cutlass/problem.h"

namespace {

using cute::bfloat16_t;
using cute::Int;
using cute::GMMA::Major;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

constexpr int kRows = 64;
constexpr int kDepth = 64;
constexpr int kThreads = 128;

// Brings a dense matrix of kLines x kDepth to shared memory, in 128-byte swizzled rows.
template <int kLines, Major kMajor>
__device__ auto stage(const bfloat16_t* from, bfloat16_t* to) {
  constexpr bool kAlongK = kMajor == Major::K;
  using Atom = std::conditional_t<kAlongK, cute::GMMA::Layout_K_SW128_Atom<bfloat16_t>,
                                  cute::GMMA::Layout_MN_SW128_Atom<bfloat16_t>>;
  using Order = std::conditional_t<kAlongK, cute::Step<Int<1>, Int<2>>, cute::Step<Int<2>, Int<1>>>;
  auto staged = cute::make_tensor(cute::make_smem_ptr(to),
                                  cute::tile_to_shape(Atom{}, cute::Shape<Int<kLines>, Int<kDepth>>{}, Order{}));
  for (int i = threadIdx.x; i < kLines * kDepth; i += kThreads) {
    staged(kAlongK ? i / kDepth : i % kLines, kAlongK ? i % kDepth : i / kLines) = from[i];
  }
  return staged;
}

template <int kCols, Major kMajorA, Major kMajorB>
__global__ void multiply(const bfloat16_t* a, const bfloat16_t* b, const float* c, float* d, float alpha, float beta) {
  alignas(1024) __shared__ uint16_t memory[(kRows + kCols) * kDepth];
  const auto staged_a = stage<kRows, kMajorA>(a, reinterpret_cast<bfloat16_t*>(memory));
  const auto staged_b = stage<kCols, kMajorB>(b, reinterpret_cast<bfloat16_t*>(memory) + kRows * kDepth);
  cute::tma_store_fence();
  __syncthreads();

  using Tile = cute::Shape<Int<kRows>, Int<kCols>, Int<kDepth>>;
  const auto mma =
      cute::make_tiled_mma(cute::GMMA::ss_op_selector<bfloat16_t, bfloat16_t, float, Tile, kMajorA, kMajorB>());
  const auto mine = mma.get_slice(threadIdx.x);
  const auto places = mine.partition_C(cute::make_identity_tensor(cute::take<0, 2>(Tile{})));
  auto sums = cute::partition_fragment_C(mma, cute::take<0, 2>(Tile{}));
  cute::clear(sums);
  cute::warpgroup_fence_operand(sums);
  cute::warpgroup_arrive();
  cute::gemm(mma, mine.partition_fragment_A(staged_a), mine.partition_fragment_B(staged_b), sums);
  cute::warpgroup_commit_batch();
  cute::warpgroup_wait<0>();
  cute::warpgroup_fence_operand(sums);

  for (int i = 0; i < cute::size(sums); ++i) {
    const int index = cute::get<0>(places(i)) * kCols + cute::get<1>(places(i));
    d[index] = alpha * sums(i) + beta * c[index];
  }
}

template <int kCols, Major kMajorA, Major kMajorB>
void check_product() {
  using LayoutA = std::conditional_t<kMajorA == Major::K, RowMajor, ColumnMajor>;
  using LayoutB = std::conditional_t<kMajorB == Major::K, ColumnMajor, RowMajor>;
  const GemmProblem<bfloat16_t, LayoutA, LayoutB> p{kRows, kCols, kDepth};
  multiply<kCols, kMajorA, kMajorB><<<1, kThreads>>>(p.a.data(), p.b.data(), p.c.data(), p.d.data(), p.kAlpha, p.kBeta);
  EXPECT_EQ(p.d.to_host(), p.expected()) << kCols << " columns";
}

template <Major kMajorA, Major kMajorB>
void check_every_width() {
  check_product<64, kMajorA, kMajorB>();
  check_product<128, kMajorA, kMajorB>();
  check_product<192, kMajorA, kMajorB>();
  check_product<256, kMajorA, kMajorB>();
}

TEST(CuteWgmma, MultipliesKMajorOperands) { check_every_width<Major::K, Major::K>(); }
TEST(CuteWgmma, MultipliesWithATransposed) { check_every_width<Major::MN, Major::K>(); }
TEST(CuteWgmma, MultipliesWithBTransposed) { check_every_width<Major::K, Major::MN>(); }
TEST(CuteWgmma, MultipliesWithBothTransposed) { check_every_width<Major::MN, Major::MN>(); }

}  // namespace
