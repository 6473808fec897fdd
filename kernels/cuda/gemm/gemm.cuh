// Launches a matrix product: plans it, and runs the main loop of the back end's precision with the chosen tile.
#pragma once

#include "kernels/cuda/gemm/mma.cuh"
#include "kernels/cuda/gemm/simt.cuh"

namespace ringlet::cuda {

// A size of block, as each main loop divides it up.
template <class SimtWay, class MmaWay>
struct GemmTile {
  using Simt = SimtWay;
  using Mma = MmaWay;
};

// SimtTile: rows, columns and depth of a block; rows and columns of a thread; blocks on a multiprocessor.
// MmaTile: rows and columns of a block; rows and columns of a warp; blocks on a multiprocessor.
using Tile128x128 = GemmTile<SimtTile<128, 128, 8, 16, 8, 2>, MmaTile<128, 128, 64, 64, 2>>;
using Tile128x64 = GemmTile<SimtTile<128, 64, 16, 8, 8, 3>, MmaTile<128, 64, 64, 32, 3>>;
using Tile64x128 = GemmTile<SimtTile<64, 128, 16, 8, 8, 3>, MmaTile<64, 128, 32, 64, 3>>;
using Tile128x32 = GemmTile<SimtTile<128, 32, 16, 8, 4, 4>, MmaTile<128, 32, 32, 32, 4>>;
using Tile32x128 = GemmTile<SimtTile<32, 128, 16, 8, 4, 4>, MmaTile<32, 128, 32, 32, 4>>;
using Tile64x64 = GemmTile<SimtTile<64, 64, 16, 8, 4, 4>, MmaTile<64, 64, 32, 32, 4>>;
using Tile32x32 = GemmTile<SimtTile<32, 32, 8, 4, 4, 12>, MmaTile<32, 32, 16, 32, 6>>;

// One compiled main loop.
template <class A, class B>
struct GemmKernel {
  void (*function)(A, B, GemmGrid, Epilogue);
  int threads;
  int dynamic_shared_bytes;

  template <class Tile>
  static GemmKernel of(Precision precision) {
    using Simt = typename Tile::Simt;
    if (precision == Precision::fp32) return {simt_gemm_kernel<Simt, A, B>, Simt::kThreads, 0};
    return precision == Precision::tf32 ? mma<float, typename Tile::Mma>() : mma<__nv_bfloat16, typename Tile::Mma>();
  }

  template <class T, class Tile>
  static GemmKernel mma() {
    return {mma_gemm_kernel<T, Tile, A, B>, Tile::kThreads, sizeof(MmaMemory<T, Tile, A, B>)};
  }
};

// The tiles that one kind of product chooses among. Each is compiled for every pair of operands that it is run with.
template <class... Tiles>
struct Gemm {
  static GemmPlan plan(const Device& device, const GemmSize& size) {
    return device.options.precision == Precision::fp32
               ? plan_gemm(size, {Tiles::Simt::kShape...}, kSimtCosts, device.multiprocessors)
               : plan_gemm(size, {Tiles::Mma::shape(device)...}, kMmaCosts, device.multiprocessors);
  }

  static int64_t bytes(const Device& device, const GemmSize& size) { return parts_bytes(size, plan(device, size)); }

  template <class A, class B>
  static void run(const Device& device, const char* name, const GemmSize& size, const A& a, const B& b,
                  const Epilogue& epilogue, void* workspace) {
    require_indexable(a.source.view, device.storage());
    require_indexable(b.source.view, device.storage());
    const GemmPlan chosen = plan(device, size);
    const GemmKernel<A, B> kernels[] = {GemmKernel<A, B>::template of<Tiles>(device.options.precision)...};
    const auto [function, threads, shared_bytes] = kernels[chosen.choice];
    const GemmGrid grid(device, size, epilogue.width(), chosen, workspace);
    launch_kernel(device, name, function, grid.blocks(), threads, shared_bytes, a, b, grid, epilogue);
  }
};

// Workspace for whichever of these is run: that depends on the views' addresses, which are not known yet.
template <class... Gemms>
int64_t most_bytes(const Device& device, const GemmSize& size) {
  return std::max({Gemms::bytes(device, size)...});
}

}  // namespace ringlet::cuda
