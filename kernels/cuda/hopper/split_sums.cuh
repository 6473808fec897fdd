// Adds up the splits of a product within its own launch. As in ../arrival.cuh, each split writes its part, and the last
// to arrive adds all of them in a fixed order. But tiles are so large here that one block would read a megabyte alone.
//
// So each piece has a counter of its own, and a split that is meant to finish it. That split lets the others arrive
// first, which spreads the adding over all blocks. It waits only for some microseconds, since they may not even have
// started; then whoever comes last does its work. The result is the same either way.
#pragma once

#include "kernels/cuda/hopper/ptx.cuh"
#include "kernels/cuda/hopper/schedule.h"
#include "kernels/cuda/hopper/tensor_maps.h"

namespace ringlet::cuda::hopper {

class SplitSums {
 public:
  SplitSums(const Device& device, const Boxes& size, int splits, void* workspace)
      : parts_(static_cast<Part*>(workspace)),
        counters_(device.counters),
        across_(size.across),
        pieces_(size.down * size.across * kPiecesPerBox),
        splits_(splits) {}

  static int64_t workspace_bytes(const Boxes& size, int splits) {
    return splits == 1 ? 0 : splits * size.down * size.across * kPiecesPerBox * static_cast<int64_t>(sizeof(Part));
  }

  // The number of the piece whose first row is `top`, in this column of boxes.
  __device__ int piece_at(int top, int box) const { return top / kPieceRows * across_ + box; }

  __device__ void write(const Piece& sums, int piece, int split) const {
    Part& part = parts_[split * pieces_ + piece];
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      part[q][threadIdx.x % kWarpSize] = {sums[4 * q], sums[4 * q + 1], sums[4 * q + 2], sums[4 * q + 3]};
    }
  }

  // The whole warp calls this after writing `count` pieces, from `first` on. Piece `first + i` is meant for split
  // `turn + i`, counted round. Returns a bit for each that now has all its parts, and that this warp must finish.
  __device__ unsigned arrive(int first, int count, int split, int turn) const {
    const int lane = threadIdx.x % kWarpSize;
    unsigned* const counter = counters_ + first + lane;
    const unsigned others = splits_ - 1;
    const bool is_meant = (turn + lane) % splits_ == split;
    bool last = false;

    __threadfence();  // The parts are out before the counts say so.
    __syncwarp();
    if (lane < count && !is_meant) last = atomicInc(counter, others) == others;
    __syncwarp();  // Nobody waits for us while we wait.
    if (lane < count && is_meant) {
#pragma unroll 1
      for (int poll = 0; poll < kPolls && *static_cast<volatile unsigned*>(counter) != others; ++poll) {
      }
      last = atomicInc(counter, others) == others;
    }
    __threadfence();
    __syncwarp();
    return __ballot_sync(~0U, last);
  }

  // Bound by L2's latency, so several parts are asked for at once.
  __device__ Piece total(int piece) const {
    constexpr int kAtOnce = 3;
    Piece sums{};
#pragma unroll 1
    for (int first = 0; first < splits_; first += kAtOnce) {
      Piece parts[kAtOnce] = {};
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i < splits_) parts[i] = read(piece, first + i);
      }
#pragma unroll
      for (const Piece& part : parts) sums += part;
    }
    return sums;
  }

 private:
  static constexpr int kPolls = 16;  // Each is a trip to L2 and back.
  static constexpr int kQuads = Piece::kSize / kQuad;

  // A piece as it lies in a warp's registers. Nobody else reads parts, so they are stored just like that.
  using Part = float4[kQuads][kWarpSize];

  __device__ Piece read(int piece, int split) const {
    const Part& part = parts_[split * pieces_ + piece];
    Piece sums;
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const float4 quad = __ldcg(&part[q][threadIdx.x % kWarpSize]);
      sums[4 * q] = quad.x;
      sums[4 * q + 1] = quad.y;
      sums[4 * q + 2] = quad.z;
      sums[4 * q + 3] = quad.w;
    }
    return sums;
  }

  Part* parts_;
  unsigned* counters_;
  int across_;
  int pieces_;
  int splits_;
};

}  // namespace ringlet::cuda::hopper
