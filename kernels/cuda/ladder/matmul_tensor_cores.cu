// A tensor core multiplies 16 x 16 by 16 x 8 values of bf16 and adds the product to 16 x 8 sums in f32: 2048
// multiply-adds in one instruction. The three matrices are "fragments", spread over the registers of a whole warp.
// In each block of 8 x 8, a lane holds the two neighbours from column 2 (lane % 4) of row lane / 4. For b, transposed.
#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/ladder/grid.cuh"

namespace ringlet::cuda::ladder {
namespace {

using Bits = uint16_t;  // Of a bf16, which is only moved here.

// The kernels are compiled for every GPU, though older ones are never given them.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool kHasInstructions = false;
#else
constexpr bool kHasInstructions = true;
#endif

// lab: tensor_cores
__device__ void store_fragment(Grid<Bits> c, int top, int left, const Quad& sums) {
  const int lane = threadIdx.x;
  const int row = top + lane / 4;
  const int col = left + lane % 4 * 2;
  c.store(row, col, __floats2bfloat162_rn(sums[0], sums[1]));
  c.store(row + 8, col, __floats2bfloat162_rn(sums[2], sums[3]));
}
// end of lab

// The naive kernel again, with a warp in place of a thread: 2 x 4 warps, each with one fragment of c.
// Nothing is reused, so the tensor cores mostly wait for memory.
constexpr int kPlainSide = 32;

// lab: tensor_cores
__global__ void tensor_cores_kernel(Grid<Bits> a, Grid<Bits> b, Grid<Bits> c) {
  if (!kHasInstructions) return __trap();
  const int top = blockIdx.x * kPlainSide + threadIdx.z * 16;
  const int left = blockIdx.y * kPlainSide + threadIdx.y * 8;
  const int group = threadIdx.x / 4;
  const int pair = threadIdx.x % 4 * 2;
  const auto two_of_a = [&](int down, int k) { return a.load<uint32_t>(top + down + group, k + pair); };
  const auto two_of_b = [&](int k) {
    return b.load(k + pair, left + group) | uint32_t{b.load(k + pair + 1, left + group)} << 16;
  };

  Quad sums{};
  for (int k = 0; k < b.rows; k += 16) {
    const ptx::Fragment from_a{two_of_a(0, k), two_of_a(8, k), two_of_a(0, k + 8), two_of_a(8, k + 8)};
    ptx::multiply_add<__nv_bfloat16>(sums, from_a, two_of_b(k), two_of_b(k + 8));
  }
  store_fragment(c, top, left, sums);
}
// end of lab

// With shared tiles, register tiles and vector loads back in, what is left is to hand the values out to the lanes.
// ldmatrix does that for four blocks of 8 x 8 at once, and can transpose them. 2 x 2 warps have 64 x 64 of c each.
constexpr int kSide = 128;
constexpr int kWarpSide = 64;
constexpr int kThreads = 4 * kWarpSize;
constexpr int kDepth = 64;
constexpr int kRun = 8;  // Values in 16 bytes. One run of padding puts the 8 rows of a block in different banks.

template <int kRows, int kCols>
struct alignas(uint4) Tile {
  Bits values[kRows][kCols + kRun];

  __device__ void copy(Grid<Bits> from, int top, int left) {
    for (int i = (threadIdx.y * kWarpSize + threadIdx.x) * kRun; i < kRows * kCols; i += kThreads * kRun) {
      *reinterpret_cast<uint4*>(&values[i / kCols][i % kCols]) = from.load<uint4>(top + i / kCols, left + i % kCols);
    }
  }

  // The row that this lane names, for ldmatrix to read the 16 x 16 values from (top, left).
  __device__ const Bits* lanes_row(int top, int left) const {
    return &values[top + threadIdx.x % 16][left + threadIdx.x / 16 * kRun];
  }
};

// lab: tensor_cores
__global__ void __launch_bounds__(kThreads) ldmatrix_kernel(Grid<Bits> a, Grid<Bits> b, Grid<Bits> c) {
  if (!kHasInstructions) return __trap();
  __shared__ Tile<kSide, kDepth> a_tile;
  __shared__ Tile<kDepth, kSide> b_tile;
  const int top = blockIdx.x * kSide;
  const int left = blockIdx.y * kSide;
  const int warp_top = threadIdx.y / 2 * kWarpSide;
  const int warp_left = threadIdx.y % 2 * kWarpSide;

  Quad sums[kWarpSide / 16][kWarpSide / 8] = {};
  for (int first = 0; first < b.rows; first += kDepth) {
    a_tile.copy(a, top, first);
    b_tile.copy(b, first, left);
    __syncthreads();
    for (int k = 0; k < kDepth; k += 16) {
      ptx::Fragment from_b[kWarpSide / 16];  // Each is two fragments of 16 x 8.
#pragma unroll
      for (int j = 0; j < kWarpSide / 16; ++j) {
        from_b[j] = ptx::load_matrices_transposed(b_tile.lanes_row(k, warp_left + j * 16));
      }
#pragma unroll
      for (int i = 0; i < kWarpSide / 16; ++i) {
        const ptx::Fragment from_a = ptx::load_matrices(a_tile.lanes_row(warp_top + i * 16, k));
#pragma unroll
        for (int j = 0; j < kWarpSide / 16; ++j) {
          ptx::multiply_add<__nv_bfloat16>(sums[i][2 * j], from_a, from_b[j][0], from_b[j][1]);
          ptx::multiply_add<__nv_bfloat16>(sums[i][2 * j + 1], from_a, from_b[j][2], from_b[j][3]);
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kWarpSide / 16; ++i) {
#pragma unroll
    for (int j = 0; j < kWarpSide / 8; ++j) {
      store_fragment(c, top + warp_top + i * 16, left + warp_left + j * 8, sums[i][j]);
    }
  }
}
// end of lab

}  // namespace

const Kernel kTensorCores{[](const Device& device, View a, View b, View c) {
  launch_product(device, tensor_cores_kernel, kPlainSide, dim3(kWarpSize, kPlainSide / 8, kPlainSide / 16), a, b, c);
}};

const Kernel kLoadMatrix{[](const Device& device, View a, View b, View c) {
  launch_product(device, ldmatrix_kernel, kSide, dim3(kWarpSize, kThreads / kWarpSize), a, b, c);
}};

}  // namespace ringlet::cuda::ladder
