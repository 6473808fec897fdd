// The forward pass and the weight gradient of a first layer. They are the products of ../conv_passes.cu, but a block
// has all the filters, and works through bands of pixels. Both are bound by gathering patches in shared memory.
#pragma once

#include "kernels/cuda/first_layer/bands.cuh"

namespace ringlet::cuda::first_layer {

constexpr int kStripCols = 32;
constexpr int kStripFragments = kStripCols / kMmaCols;
constexpr int kResident = 2;  // Blocks on a multiprocessor.
constexpr int kFewFilters = 32;
constexpr int kMostFilters = 64;

// A block's shared memory has the part that is known at compile time first, then the band, then any weights.
union alignas(128) ForwardMemory {
  PatchTile patches;
  Strip<kStripCols> strip;
};

// The flattened window is padded to whole gathers, and by a vector more against bank conflicts.
constexpr int weight_pitch(int taps) { return round_up(taps, kTaps) + kVector; }

// sums[16 rows, 16 columns] += a b
__device__ inline void multiply_add(Quad* sums, const ptx::Fragment& a, const ptx::Fragment& b) {
  ptx::multiply_add<Bf16>(sums[0], a, b[0], b[1]);
  ptx::multiply_add<Bf16>(sums[1], a, b[2], b[3]);
}

// The filters in global memory, `count` elements in all.
struct Weights {
  const Bf16* data;
  int count;
  Divisor taps;

  // Filters start at any address, so they are read end to end, by element. A block does this once.
  __device__ void copy_to(Bf16* shared, int rows, int pitch) const {
    for (int i = threadIdx.x; i < rows * pitch / kVector; i += kThreads)
      reinterpret_cast<Vector<Bf16>*>(shared)[i] = {};
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += kThreads) {
      const auto [filter, tap] = taps.divide(i);
      shared[filter * pitch + tap] = data[i];
    }
  }
};

// z = P(x) w^T. The weights stay in shared memory, and a warp takes kPixels pixels at a time through all of them.
template <int kFilters>
__global__ void __launch_bounds__(kThreads, kResident)
    first_layer_forward_kernel(Bands bands, const Bf16* x, Weights w, Epilogue epilogue) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  __trap();  // bf16 is refused on older GPUs, but the kernel must exist for every architecture.
#else
  extern __shared__ __align__(128) std::byte shared[];
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  ForwardMemory& own = reinterpret_cast<ForwardMemory*>(shared)[warp];
  std::byte* const band = shared + kWarps * sizeof(ForwardMemory);
  Bf16* const weights = reinterpret_cast<Bf16*>(band + bands.bytes());
  const int pitch = weight_pitch(bands.taps());
  const Bf16* const row_of_lane = weights + ((lane / 16 * 8 + lane % 8) * pitch + lane / 8 % 2 * kVector);
  const int apart = gridDim.x * bands.length();

  follow_previous_kernel();
  bands.fetch(band, x, blockIdx.x * bands.length());
  w.copy_to(weights, kFilters, pitch);
  for (int first = blockIdx.x * bands.length(); first < bands.pixels(); first += apart) {
    bands.open(band, first);
    if (first + apart < bands.pixels()) bands.fetch(band, x, first + apart);
    const int count = min(bands.length(), bands.pixels() - first);
    for (int pixel = warp * kPixels; pixel < count; pixel += kWarps * kPixels) {
      const Bands::Corners corners = Bands::corners(band, pixel);
      Quad sums[kFilters / kMmaCols] = {};
#pragma unroll 1
      for (int tap = 0; tap < bands.taps(); tap += kTaps) {
        bands.gather(band, corners, tap, own.patches);
#pragma unroll
        for (int step = 0; step < kTaps; step += kFragmentWidth) {
          const ptx::Fragment a = own.patches.as_a(step);
#pragma unroll
          for (int filter = 0; filter < kFilters; filter += kFragmentWidth) {
            multiply_add(&sums[filter / kMmaCols], a, ptx::load_matrices(row_of_lane + (filter * pitch + tap + step)));
          }
        }
      }
      __syncwarp();  // The strip takes the place of the patches.
#pragma unroll
      for (int left = 0; left < kFilters; left += kStripCols) {
#pragma unroll
        for (int col = 0; col < kStripCols; col += kMmaCols) own.strip.put_fragment(col, sums[(left + col) / kMmaCols]);
        epilogue.finish(own.strip, first + pixel, left);
      }
    }
  }
#endif
}

using Gradients = Operand<Dense, Sum::down_columns, Read::vectors>;

// A block's tile of dw is kFilters x kCols. In a team each warp has kTaps of those columns, and the teams share out
// the pixels.
template <int kFilters>
struct GradientTile {
  static constexpr int kTeamWarps = kFilters == kFewFilters ? 1 : 4;
  static constexpr int kTeams = kWarps / kTeamWarps;
  static constexpr int kCols = kTeamWarps * kTaps;
  static constexpr int kWarpStrips = kFilters / kStripRows;
  static constexpr int kStrips = kTeamWarps * kWarpStrips;
  static constexpr int kWarpFragments = kWarpStrips * kStripFragments;
  static constexpr int kStagePixels = kStageBytes / sizeof(Bf16);

  union Memory {
    struct {
      StageTile<Bf16, Gradients, kFilters> dz[kThreads / kStagePixels];  // For the longest band.
      PatchTile patches[kWarps];
    } factors;
    Quad totals[kStrips * kStripFragments][kWarpSize];
    Strip<kStripCols> strips[kStrips];
  };

  // The teams add up their sums in turn. Every warp then takes an equal share of the totals through the tree of splits.
  __device__ static void finish(Memory& memory, const Quad (&sums)[kWarpFragments], const GemmGrid& grid,
                                const Epilogue& epilogue) {
    constexpr int kShare = kStrips * kStripFragments / kWarps;
    const int warp = threadIdx.x / kWarpSize;
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll 1
    for (int team = 0; team < kTeams; ++team) {
      __syncthreads();
      if (warp / kTeamWarps != team) continue;
#pragma unroll
      for (int i = 0; i < kWarpFragments; ++i) {
        Quad& total = memory.totals[warp % kTeamWarps * kWarpFragments + i][lane];
        Quad sum = sums[i];
        if (team > 0) sum += Quad(total);
        total = sum;
      }
    }
    __syncthreads();
    Quad share[kShare];
#pragma unroll
    for (int i = 0; i < kShare; ++i) share[i] = memory.totals[warp * kShare + i][lane];
    if (!grid.join_splits<kThreads>(share)) return;

    __syncthreads();  // The strips take the place of the totals.
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      const int fragment = warp * kShare + i;
      memory.strips[fragment / kStripFragments].put_fragment(fragment % kStripFragments * kMmaCols, share[i]);
    }
    __syncthreads();
    for (int i = warp; i < kStrips; i += kWarps) {
      epilogue.finish(memory.strips[i], i % kWarpStrips * kStripRows, grid.work().left + i / kWarpStrips * kTaps);
    }
  }
};

// dw = dz^T P(x), where each split of the sum is a run of whole bands.
template <int kFilters>
__global__ void __launch_bounds__(kThreads, kResident)
    first_layer_gradient_kernel(Bands bands, const Bf16* x, Gradients dz, GemmGrid grid, Epilogue epilogue) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  __trap();
#else
  using Tile = GradientTile<kFilters>;
  constexpr int kFetchers = Tile::kStagePixels * kFilters / kVector;  // A thread for each vector of a stage.
  extern __shared__ __align__(128) std::byte shared[];
  auto& memory = reinterpret_cast<Tile::Memory&>(shared);
  std::byte* const band = shared + sizeof(memory);
  const int warp = threadIdx.x / kWarpSize;
  PatchTile& patches = memory.factors.patches[warp];
  const BlockWork work = grid.work();
  const int tap = work.left + warp % Tile::kTeamWarps * kTaps;
  Quad sums[Tile::kWarpFragments] = {};

  follow_previous_kernel();
  bands.fetch(band, x, work.begin);
  for (int first = work.begin; first < work.end; first += bands.length()) {
    const int count = min(bands.length(), work.end - first);
    __syncthreads();  // Every warp has finished with dz.
#pragma unroll 1
    for (int stage = 0; threadIdx.x < kFetchers && stage * Tile::kStagePixels < count; ++stage) {
      memory.factors.dz[stage].template fetch<kFetchers>(dz, 0, first + stage * Tile::kStagePixels, true);
    }
    bands.open(band, first);
    if (first + count < work.end) bands.fetch(band, x, first + count);
#pragma unroll 1
    for (int pixel = warp / Tile::kTeamWarps * kPixels; pixel < count; pixel += Tile::kTeams * kPixels) {
      bands.gather(band, Bands::corners(band, pixel), tap, patches);
      const ptx::Fragment b[] = {patches.as_b(0), patches.as_b(kFragmentWidth)};
      auto& stage = memory.factors.dz[pixel / Tile::kStagePixels];
#pragma unroll
      for (int i = 0; i < Tile::kWarpStrips; ++i) {
        const ptx::Fragment a = stage.template read<Side::a>(i * kStripRows, pixel % Tile::kStagePixels / kPixels);
        multiply_add(&sums[i * kStripFragments], a, b[0]);
        multiply_add(&sums[i * kStripFragments + 2], a, b[1]);
      }
    }
  }
  Tile::finish(memory, sums, grid, epilogue);
#endif
}

}  // namespace ringlet::cuda::first_layer
