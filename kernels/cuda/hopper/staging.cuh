// A warp's way out for its sums. It lays them out in shared memory as TMA wants them, and goes on while TMA stores them
// in whole lines of the cache. Two slabs take turns, so that one is filled while the other leaves.
#pragma once

#include <cuda_bf16.h>

#include "kernels/cuda/hopper/operands.cuh"

namespace ringlet::cuda::hopper {

// 16 rows of 64 bf16 or 32 f32.
struct alignas(kSwizzleBytes) Slab {
  static constexpr int kChunks = kRowBytes / sizeof(uint4);

  uint4 chunks[kPieceRows][kChunks];

  __device__ uint4& swizzled(unsigned row, unsigned chunk) { return chunks[row][chunk ^ (row % kChunks)]; }
};

using Slabs = Slab[2];

// A piece as bf16. Pair 2 j + h is row 8 h + lane / 4, from column 8 j + 2 (lane % 4) on.
using RoundedPiece = Packet<__nv_bfloat162, Piece::kSize / 2>;

__device__ inline RoundedPiece rounded(const Piece& sums) {
  RoundedPiece pairs;
#pragma unroll
  for (int i = 0; i < RoundedPiece::kSize; ++i) pairs[i] = __floats2bfloat162_rn(sums[2 * i], sums[2 * i + 1]);
  return pairs;
}

// Where a piece begins in a tiled_map().
struct Corner {
  int col;
  int tap;
  int row;
};

// The whole warp calls each method.
class Stager {
 public:
  __device__ explicit Stager(Slabs& slabs) : slabs_(slabs) {}

  // For an epilogue that stores without TMA, and so never calls store().
  template <class T>
  __device__ T& memory_as() const {
    static_assert(sizeof(T) <= sizeof(Slabs));
    return reinterpret_cast<T&>(slabs_);
  }

  // One stmatrix moves 16 x 16 values.
  __device__ void store(const RoundedPiece& pairs, const CUtensorMap& map, Corner corner) {
    const unsigned lane = threadIdx.x % kWarpSize;
    Slab& slab = next_slab();
#pragma unroll
    for (int i = 0; i < RoundedPiece::kSize; i += kQuad) {
      const auto bits = [&](int q) { return reinterpret_cast<const uint32_t&>(pairs.values[i + q]); };
      const ptx::Fragment fragment{{bits(0), bits(1), bits(2), bits(3)}};
      store_matrices(&slab.swizzled(lane % kPieceRows, i / 2 + lane / kPieceRows), fragment);
    }
    send(slab, map, corner);
  }

  // Four lanes fill two chunks of a row. The swizzle would give an even row and the next the same banks, so odd rows
  // take their columns in another order.
  __device__ void store(const Piece& sums, const CUtensorMap& map, Corner corner) {
    const unsigned lane = threadIdx.x % kWarpSize;
    const bool odd_row = lane / 4 % 2 != 0;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Slab& slab = next_slab();
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const unsigned chunk = 2 * (odd_row ? j ^ 2 : j) + lane % 4 / 2;
#pragma unroll
        for (int h = 0; h < 2; ++h) {
          const int even = 16 * half + 4 * j + 2 * h;
          const int odd = 16 * half + 4 * (j ^ 2) + 2 * h;
          const float2 pair{odd_row ? sums[odd] : sums[even], odd_row ? sums[odd + 1] : sums[even + 1]};
          reinterpret_cast<float2*>(&slab.swizzled(8 * h + lane / 4, chunk))[lane % 2] = pair;
        }
      }
      send(slab, map, {corner.col + half * kBox / 2, corner.tap, corner.row});
    }
  }

  // A block must not end while TMA still reads its shared memory.
  __device__ static void drain() { wait_for_stores<0>(); }

 private:
  __device__ Slab& next_slab() {
    wait_for_stores<1>();
    __syncwarp();
    turn_ ^= 1;
    return slabs_[turn_];
  }

  __device__ static void send(const Slab& slab, const CUtensorMap& map, Corner corner) {
    fence_async_proxy();
    __syncwarp();
    if (elect_one()) tma_store(&slab, map, corner.col, corner.tap, corner.row);
  }

  Slabs& slabs_;
  int turn_ = 0;
};

}  // namespace ringlet::cuda::hopper
