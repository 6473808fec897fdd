// How a product is shared among blocks, and how blocks that have split a sum put it together again.
#pragma once

#include "kernels/cuda/common/arrival.cuh"
#include "kernels/cuda/common/early_start.cuh"
#include "kernels/cuda/common/quad.cuh"
#include "kernels/cuda/gemm/plan.h"

namespace ringlet::cuda {

// A block's tile has its corner at (top, left) of the result, and sums over steps [begin, end) of k.
struct BlockWork {
  int top;
  int left;
  int begin;
  int end;
};

// blockIdx.x counts tiles row by row, and blockIdx.y counts splits of k.
class GemmGrid {
 public:
  // `width` is the output's, padding included.
  GemmGrid(const Device& device, const GemmSize& size, int64_t width, const GemmPlan& plan, void* workspace)
      : tile_(plan.tile),
        tiles_down_(ceil_div(size.m, tile_.rows)),
        tiles_across_(ceil_div(width, tile_.cols)),
        summing_across_(ceil_div(size.n, tile_.cols)),
        k_(size.k),
        splits_(plan.splits),
        split_depth_(plan.split_depth),
        parts_(static_cast<float4*>(workspace)),
        counters_(device.counters) {}

  dim3 blocks() const {
    return {static_cast<unsigned>(tiles_down_ * tiles_across_.value()), static_cast<unsigned>(splits_)};
  }

  __device__ BlockWork work() const {
    const auto [down, across] = tiles_across_.divide(blockIdx.x);
    const int begin = blockIdx.y * split_depth_;
    return {down * tile_.rows, across * tile_.cols, begin, begin + min(split_depth_, k_ - begin)};
  }

  // Returns true in the one block of each tile that now has the whole sums. Atomic additions would be simpler, but
  // their order changes from run to run.
  //
  // The splits are the leaves of a tree. The last of kFanIn siblings to arrive adds up their parts, and goes on as
  // their parent. All blocks have their sums in the same pattern of registers, so a part is just those, thread by
  // thread.
  template <int kThreads, int kQuads>
  __device__ bool join_splits(Quad (&sums)[kQuads]) const {
    const auto [down, across] = tiles_across_.divide(blockIdx.x);
    if (across >= summing_across_) return blockIdx.y == 0;  // Nothing but padding.
    const int first_of_tile = (down * summing_across_ + across) * splits_;
    const auto part = [&](int split) { return parts_ + ((first_of_tile + split) * kQuads * kThreads + threadIdx.x); };

    int node = blockIdx.y;  // A node goes by the first split below it.
    for (int apart = 1; apart < splits_; apart *= kFanIn) {
      const int eldest = node & -(apart * kFanIn);
      const int siblings = min(kFanIn, (splits_ - eldest + apart - 1) / apart);
      if (siblings == 1) continue;
      write_part<kThreads>(sums, part(node));
      // Siblings count their arrivals at the second one's number, which is the second of no other family in the tree.
      if (!arrives_last(counters_ + first_of_tile + eldest + apart, siblings)) return false;
      sum_parts<kThreads>(part(eldest), apart * kQuads * kThreads, siblings, sums);
      node = eldest;
    }
    return true;
  }

 private:
  template <int kThreads, int kQuads>
  __device__ static void write_part(const Quad (&sums)[kQuads], float4* part) {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) part[i * kThreads] = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
  }

  // `count` parts, `step` quads apart. The largest tile goes in two halves: its registers cannot hold a second copy.
  template <int kThreads, int kQuads>
  __device__ static void sum_parts(const float4* parts, int step, int count, Quad (&sums)[kQuads]) {
    constexpr int kAtOnce = std::min(kQuads, 16);
    for (Quad& sum : sums) sum = {};
#pragma unroll
    for (int first = 0; first < kQuads; first += kAtOnce) {
#pragma unroll 1
      for (int part = 0; part < count; ++part) {
#pragma unroll
        for (int i = first; i < first + kAtOnce; ++i) {
          const float4 quad = __ldcg(parts + part * step + i * kThreads);
          sums[i] += {{quad.x, quad.y, quad.z, quad.w}};
        }
      }
    }
  }

  TileShape tile_;
  int tiles_down_;
  Divisor tiles_across_;
  int summing_across_;  // Tiles that have sums. Any further right hold only the output's padding.
  int k_;
  int splits_;
  int split_depth_;
  float4* parts_;
  unsigned* counters_;
};

}  // namespace ringlet::cuda
