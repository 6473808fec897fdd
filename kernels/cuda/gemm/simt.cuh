// The fp32 main loop that matmul and all three convolution passes share. It runs on the ordinary cores (SIMT), and is
// bound by their multiply-adds, because each level of memory is read only to be reused many times in the next:
//
//   block    rows x cols of the result; brings `depth` steps of k at a time from global to shared memory
//   warp     a part of that, 4 x 8 threads, whose reads of shared memory are broadcasts
//   thread   up to 16 x 8 sums in registers; a step of k is the outer product of 16 values of a and 8 of b
#pragma once

#include "kernels/cuda/gemm/epilogue.cuh"
#include "kernels/cuda/gemm/grid.cuh"
#include "kernels/cuda/gemm/operands.cuh"

namespace ringlet::cuda {

constexpr int kLanesDown = 4;
constexpr int kLanesAcross = 8;

// A thread's sums are patches of 4 x 4, with the other lanes' patches in between. The lanes of a warp then read
// neighbouring quads of shared memory, which lie in different banks.
template <int kTileRows, int kTileCols, int kTileDepth, int kThreadRows, int kThreadCols, int kResident>
struct SimtTile {
  static constexpr TileShape kShape{kTileRows, kTileCols, kTileDepth, kResident};
  static constexpr int kRows = kTileRows;
  static constexpr int kCols = kTileCols;
  static constexpr int kDepth = kTileDepth;
  static constexpr int kPatchesDown = kThreadRows / kQuad;
  static constexpr int kPatchesAcross = kThreadCols / kQuad;
  static constexpr int kWarpRows = kLanesDown * kThreadRows;
  static constexpr int kWarpCols = kLanesAcross * kThreadCols;
  static constexpr int kWarpsAcross = kCols / kWarpCols;
  static constexpr int kWarps = kRows / kWarpRows * kWarpsAcross;
  static constexpr int kThreads = kWarps * kWarpSize;

  using WarpStrip = Strip<kWarpCols, kQuad>;  // One row of the warp's patches.
};

// One operand's tile in shared memory: kDepth steps of k, each with kWidth values side by side.
template <int kWidth, int kDepth>
struct alignas(sizeof(Quad)) SharedTile {
  // When a warp transposes an operand into the tile, its lanes write to steps that are four apart. The skew starts
  // each group of four steps in different banks.
  static constexpr int kBanks = 32;
  static constexpr int kGroups = kDepth / kQuad;
  static constexpr int kSkew = kBanks / kGroups;

  struct {
    float steps[kQuad][kWidth];
    float skew[kSkew];
  } groups[kGroups];

  __device__ float& value(unsigned step, unsigned i) { return groups[step / kQuad].steps[step % kQuad][i]; }
  __device__ Quad& quad(unsigned step, unsigned i) { return reinterpret_cast<Quad&>(value(step, i)); }
};

// A thread's share of a tile on its way from global to shared memory. Neighbouring threads take neighbouring quads.
// All of a thread's quads are at the same k, so that it has to find only one new row or column for each tile.
template <class Operand, int kWidth, int kDepth, int kThreads>
class TileLoader {
 public:
  // Starts the loads of the tile at row or column `first` of the result and step `k` of the sum.
  __device__ void fetch(const Operand& operand, int first, int k) {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      quads_[pass] = kTransposes ? operand.template load<float>(first + place(pass), k + step())  //
                                 : operand.template load<float>(k + step(), first + place(pass));
    }
  }

  // Waits for them.
  __device__ void store(SharedTile<kWidth, kDepth>& tile) const {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if constexpr (kTransposes) {
        for (int i = 0; i < kQuad; ++i) tile.value(step() + i, place(pass)) = quads_[pass][i];
      } else {
        tile.quad(step(), place(pass)) = quads_[pass];
      }
    }
  }

 private:
  static constexpr bool kTransposes = Operand::kSum == Sum::along_rows;  // Its quads run along k.
  static constexpr int kThreadsPerRow = kTransposes ? kDepth / kQuad : kThreads / kDepth;
  static constexpr int kPassWidth = kThreads * kQuad / kDepth;
  static constexpr int kPasses = kWidth / kPassWidth;
  static_assert(kPasses * kPassWidth == kWidth);

  // Where this thread's quad starts in the operand's own rows and columns, and in the tile's depth and width.
  __device__ static int row() { return threadIdx.x / kThreadsPerRow; }
  __device__ static int col() { return threadIdx.x % kThreadsPerRow * kQuad; }
  __device__ static int step() { return kTransposes ? col() : row(); }
  __device__ static int place(int pass) { return (kTransposes ? row() : col()) + pass * kPassWidth; }

  Quad quads_[kPasses];
};

// A thread's part of the result.
template <class Tile>
class ThreadSums {
 public:
  // The values of a and b that one step of k brings to these sums.
  struct Factors {
    Quad a[Tile::kPatchesDown];
    Quad b[Tile::kPatchesAcross];
  };

  // Lanes 0 to 3 form a square, not a line: shared memory serves quads twice as fast when close lanes share them.
  __device__ ThreadSums() {
    const unsigned warp = threadIdx.x / kWarpSize;
    const unsigned lane = threadIdx.x % kWarpSize;
    first_row_ = warp / Tile::kWarpsAcross * Tile::kWarpRows + (lane / 16 * 2 + lane % 2) * kQuad;
    first_col_ = warp % Tile::kWarpsAcross * Tile::kWarpCols + lane / 2 % kLanesAcross * kQuad;
  }

  __device__ Factors read(SharedTile<Tile::kRows, Tile::kDepth>& a, SharedTile<Tile::kCols, Tile::kDepth>& b,
                          int step) const {
    Factors factors;
    for (int down = 0; down < Tile::kPatchesDown; ++down) factors.a[down] = a.quad(step, row(down));
    for (int across = 0; across < Tile::kPatchesAcross; ++across) factors.b[across] = b.quad(step, col(across));
    return factors;
  }

  __device__ void multiply_add(const Factors& factors) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kCols; ++j) {
        sums_[i * Tile::kPatchesAcross + j / kQuad][j % kQuad] +=
            factors.a[i / kQuad][i % kQuad] * factors.b[j / kQuad][j % kQuad];
      }
    }
  }

  __device__ void finish(const GemmGrid& grid, const BlockWork& work, const Epilogue& epilogue,
                         typename Tile::WarpStrip* strips) {
    if (!grid.join_splits<Tile::kThreads>(sums_)) return;
    auto& strip = strips[threadIdx.x / kWarpSize];
    const unsigned top = first_row_ % kStripRows;  // Of this thread's first patch, within the strip.
    const unsigned left = first_col_ % Tile::kWarpCols;
#pragma unroll
    for (int down = 0; down < Tile::kPatchesDown; ++down) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
#pragma unroll
        for (int across = 0; across < Tile::kPatchesAcross; ++across) {
          strip.quad(top + i, left + across * kLanesAcross * kQuad) =
              sums_[(down * kQuad + i) * Tile::kPatchesAcross + across];
        }
      }
      epilogue.finish(strip, work.top + row(down) - top, work.left + col(0) - left);
    }
  }

 private:
  static constexpr int kRows = Tile::kPatchesDown * kQuad;
  static constexpr int kCols = Tile::kPatchesAcross * kQuad;

  __device__ int row(int patch) const { return first_row_ + patch * kLanesDown * kQuad; }
  __device__ int col(int patch) const { return first_col_ + patch * kLanesAcross * kQuad; }

  int first_row_;
  int first_col_;
  Quad sums_[kRows * Tile::kPatchesAcross] = {};
};

template <class Tile>
union SimtMemory {
  struct Stage {
    SharedTile<Tile::kRows, Tile::kDepth> a;
    SharedTile<Tile::kCols, Tile::kDepth> b;
  };

  Stage stages[2];
  typename Tile::WarpStrip strips[Tile::kWarps];
};

// Two pipelines hide the waiting. While one stage of shared memory is multiplied, the next tile is on its way to the
// other, so a tile needs only one barrier; and while one step's factors are multiplied, the next step's are read.
template <class Tile, class A, class B>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kShape.resident)
    simt_gemm_kernel(A a, B b, GemmGrid grid, Epilogue epilogue) {
  constexpr int kDepth = Tile::kDepth;
  __shared__ SimtMemory<Tile> memory;
  TileLoader<A, Tile::kRows, kDepth, Tile::kThreads> a_loader;
  TileLoader<B, Tile::kCols, kDepth, Tile::kThreads> b_loader;
  ThreadSums<Tile> sums;
  const BlockWork work = grid.work();

  int stage = 0;
  const auto fetch = [&](int k) {
    a_loader.fetch(a, work.top, k);
    b_loader.fetch(b, work.left, k);
  };
  const auto fill_other_stage = [&] {
    stage ^= 1;
    a_loader.store(memory.stages[stage].a);
    b_loader.store(memory.stages[stage].b);
    __syncthreads();
  };

  follow_previous_kernel();
  fetch(work.begin);
  fill_other_stage();
  auto factors = sums.read(memory.stages[stage].a, memory.stages[stage].b, 0);
#pragma unroll 1
  for (int k = work.begin; k < work.end; k += kDepth) {
    if (k + kDepth < work.end) fetch(k + kDepth);  // After the last tile, the old one is stored again, unused.
    __syncwarp();  // Keeps the compiler from moving those loads down to their use, where nothing would hide them.
#pragma unroll
    for (int step = 0; step < kDepth; ++step) {
      if (step == kDepth - 1) fill_other_stage();
      const auto next = sums.read(memory.stages[stage].a, memory.stages[stage].b, (step + 1) % kDepth);
      sums.multiply_add(factors);
      factors = next;
    }
  }

  __syncthreads();  // The strips take the place of the stages.
  sums.finish(grid, work, epilogue, memory.strips);
}

}  // namespace ringlet::cuda
