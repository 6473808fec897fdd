// CUTLASS's Hopper GEMM without TMA: wgmma reads what cp.async has laid out.
#include <cutlass/arch/barrier.h>

#include <cute/arch/mma_sm90.hpp>

// This kernel hands its own writes to wgmma with no fence.proxy.async. The PTX manual asks for one and
// gpusim reports its absence, so one goes in front of every wgmma.fence in the headers below.
namespace cute {
CUTE_DEVICE void fence_proxy_and_arrive() {
  cutlass::arch::fence_view_async_shared();
  warpgroup_arrive();
}
}  // namespace cute
#define warpgroup_arrive fence_proxy_and_arrive

#include "tests/gpusim/cutlass/sm90_gemm.h"

namespace sm90 {

TEST(CutlassSm90, MultipliesWithoutTma) {
  check_gemm<bfloat16_t, RowMajor, ColumnMajor, Shape<64, 64, 32>, Shape<1, 1, 1>, gemm::KernelCpAsyncWarpSpecialized,
             epilogue::NoSmemWarpSpecialized>();
}

}  // namespace sm90
