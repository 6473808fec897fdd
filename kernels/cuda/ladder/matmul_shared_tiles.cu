// The threads of a block all need the same rows of a and columns of b. So they copy a tile of each into shared
// memory, an element a thread, and every element that comes from global memory serves 32 multiply-adds.
// Bound by shared memory: each multiply-add reads two values from it.
#include "kernels/cuda/ladder/grid.cuh"

namespace ringlet::cuda::ladder {
namespace {

constexpr int kSide = 32;

// lab: matmul
__global__ void shared_tiles_kernel(Grid<float> a, Grid<float> b, Grid<float> c) {
  __shared__ float a_tile[kSide][kSide];
  __shared__ float b_tile[kSide][kSide];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.x * kSide + y;
  const int col = blockIdx.y * kSide + x;

  float sum = 0;
  for (int first = 0; first < b.rows; first += kSide) {
    a_tile[y][x] = a.load(row, first + x);
    b_tile[y][x] = b.load(first + y, col);
    __syncthreads();  // The tiles are whole.
    for (int k = 0; k < kSide; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();  // Nobody reads them any more.
  }
  c.store(row, col, sum);
}
// end of lab

}  // namespace

const Kernel kSharedTiles{[](const Device& device, View a, View b, View c) {
  launch_product(device, shared_tiles_kernel, kSide, dim3(kSide, kSide), a, b, c);
}};

}  // namespace ringlet::cuda::ladder
