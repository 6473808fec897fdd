// CUTLASS's Hopper GEMMs: TMA, wgmma, mbarriers and clusters as code that we did not write uses them.
//
// The same mistake in TMA's and in wgmma's swizzle would cancel out. So TMA is also paired with ordinary accesses, in
// the epilogues and where A passes through registers; sm90_copy_test.cu does the same for wgmma.
#include "tests/gpusim/cutlass/sm90_gemm.h"

namespace sm90 {

TEST(CutlassSm90, MultipliesWithMulticastAndTmaStores) {
  check_gemm<bfloat16_t, RowMajor, ColumnMajor, Shape<128, 128, 64>, Shape<2, 1, 1>,
             gemm::KernelTmaWarpSpecializedCooperative, epilogue::TmaWarpSpecializedCooperative>();
}

// The epilogue's tile has rows of 128 bytes, which stmatrix fills in their swizzled order.
TEST(CutlassSm90, MultipliesInClustersOfFourAndStoresBf16ThroughStmatrix) {
  check_gemm<bfloat16_t, ColumnMajor, RowMajor, Shape<64, 64, 64>, Shape<2, 2, 1>, gemm::KernelTmaWarpSpecialized,
             epilogue::TmaWarpSpecialized, bfloat16_t, cute::Shape<Int<64>, Int<64>>>();
}

TEST(CutlassSm90, MultipliesTransposedOperands) {
  check_gemm<cutlass::half_t, ColumnMajor, RowMajor, Shape<64, 96, 32>, Shape<1, 1, 1>,
             gemm::KernelTmaWarpSpecializedPingpong, epilogue::TmaWarpSpecialized>();
}

TEST(CutlassSm90, MultipliesTf32WithOneOperandInRegisters) {
  check_gemm<cutlass::tfloat32_t, ColumnMajor, ColumnMajor, Shape<64, 32, 32>, Shape<1, 1, 1>,
             gemm::KernelTmaWarpSpecialized, epilogue::NoSmemWarpSpecialized>();
}

}  // namespace sm90
