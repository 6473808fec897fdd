// Adds up the splits of a product. The other tiers leave that to the last block to arrive, but tiles are so large here
// that it would read megabytes alone. A second launch shares that out.
#include "kernels/cuda/hopper/output.cuh"

namespace ringlet::cuda::hopper {
namespace {

// A block is one warp, so that even a small result spreads over all multiprocessors. Bound by L2.
__global__ void wgmma_sum_splits_kernel(const __grid_constant__ Output output) {
  __shared__ OutputStrip strip;
  output.sum_splits(blockIdx.x, strip);
}

}  // namespace

void sum_splits(const Device& device, const Output& output) {
  wgmma_sum_splits_kernel<<<output.strips(), kWarpSize, 0, device.stream>>>(output);
  check_launch("sum_splits");
}

}  // namespace ringlet::cuda::hopper
