// c[row, col] = sum over k of a[row, k] b[k, col], with one thread for each element of c.
#include "kernels/cuda/ladder/grid.cuh"

namespace ringlet::cuda::ladder {
namespace {

constexpr int kSide = 32;

__device__ void compute_element(Grid<float> a, Grid<float> b, Grid<float> c, int row, int col) {
  float sum = 0;
  for (int k = 0; k < b.rows; ++k) sum += a.load(row, k) * b.load(k, col);
  c.store(row, col, sum);
}

// The 32 threads of a warp differ in threadIdx.x, and here run down a column. Memory comes in sectors of 32 bytes,
// so each of their loads from a fetches 32 sectors and uses an eighth of each.
__global__ void naive_kernel(Grid<float> a, Grid<float> b, Grid<float> c) {
  compute_element(a, b, c, blockIdx.x * kSide + threadIdx.x, blockIdx.y * kSide + threadIdx.y);
}

// Swapping x and y lays the warp along a row. It now shares one element of a, and its loads from b are neighbours,
// which coalesce into four full sectors. Every multiply-add still needs two loads.
__global__ void coalesced_kernel(Grid<float> a, Grid<float> b, Grid<float> c) {
  compute_element(a, b, c, blockIdx.x * kSide + threadIdx.y, blockIdx.y * kSide + threadIdx.x);
}

}  // namespace

const Kernel kNaive{[](const Device& device, View a, View b, View c) {
  launch_product(device, naive_kernel, kSide, dim3(kSide, kSide), a, b, c);
}};

const Kernel kCoalesced{[](const Device& device, View a, View b, View c) {
  launch_product(device, coalesced_kernel, kSide, dim3(kSide, kSide), a, b, c);
}};

}  // namespace ringlet::cuda::ladder
