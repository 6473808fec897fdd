// Tiling again, one level down: a thread computes 8 x 8 elements of c in registers, so every value that it reads from
// shared memory serves 8 multiply-adds. Its rows and columns lie 16 apart, which keeps a warp's accesses neighbours.
#include "kernels/cuda/ladder/grid.cuh"
#include "kernels/cuda/ladder/outer_product.cuh"

namespace ringlet::cuda::ladder {
namespace {

constexpr int kAcross = 16;  // Threads along each side of a block.
constexpr int kThreads = kAcross * kAcross;
constexpr int kSide = kAcross * kOwn;
constexpr int kDepth = 8;

// lab: register_tiles
__global__ void __launch_bounds__(kThreads) register_tiles_kernel(Grid<float> a, Grid<float> b, Grid<float> c) {
  __shared__ float a_tile[kSide][kDepth];
  __shared__ float b_tile[kDepth][kSide];
  const int top = blockIdx.x * kSide;
  const int left = blockIdx.y * kSide;
  const int x = threadIdx.x % kAcross;
  const int y = threadIdx.x / kAcross;

  float sums[kOwn][kOwn] = {};
  for (int first = 0; first < b.rows; first += kDepth) {
    for (int i = threadIdx.x; i < kSide * kDepth; i += kThreads) {
      a_tile[i / kDepth][i % kDepth] = a.load(top + i / kDepth, first + i % kDepth);
      b_tile[i / kSide][i % kSide] = b.load(first + i / kSide, left + i % kSide);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      float from_a[kOwn];
      float from_b[kOwn];
#pragma unroll
      for (int i = 0; i < kOwn; ++i) {
        from_a[i] = a_tile[y + i * kAcross][k];
        from_b[i] = b_tile[k][x + i * kAcross];
      }
      add_outer_product(from_a, from_b, sums);
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
#pragma unroll
    for (int j = 0; j < kOwn; ++j) c.store(top + y + i * kAcross, left + x + j * kAcross, sums[i][j]);
  }
}
// end of lab

}  // namespace

const Kernel kRegisterTiles{[](const Device& device, View a, View b, View c) {
  launch_product(device, register_tiles_kernel, kSide, kThreads, a, b, c);
}};

}  // namespace ringlet::cuda::ladder
