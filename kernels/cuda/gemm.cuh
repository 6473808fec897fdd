// Launches a matrix product: plans it, runs the main loop with the chosen tile, and sums the splits if there are any.
#pragma once

#include "kernels/cuda/gemm_simt.cuh"

namespace ringlet::cuda {

// Rows, columns and depth of a block; rows and columns of a thread; blocks on a multiprocessor.
using Tile128x128 = SimtTile<128, 128, 8, 16, 8, 2>;
using Tile128x64 = SimtTile<128, 64, 16, 8, 8, 3>;
using Tile64x128 = SimtTile<64, 128, 16, 8, 8, 3>;
using Tile128x32 = SimtTile<128, 32, 16, 8, 4, 4>;
using Tile32x128 = SimtTile<32, 128, 16, 8, 4, 4>;
using Tile64x64 = SimtTile<64, 64, 16, 8, 4, 4>;
using Tile32x32 = SimtTile<32, 32, 8, 4, 4, 12>;

// Adds the partial results in a fixed order and hands the sums to the epilogue.
void sum_splits(const Device& device, View partials, int64_t splits, const Epilogue& epilogue);

// The tiles that one kind of product chooses among. Each is compiled for every pair of operands that it is run with.
template <class... Tiles>
struct Gemm {
  static GemmPlan plan(const Device& device, const GemmSize& size) {
    return plan_gemm(size, {Tiles::kShape...}, device.multiprocessors);
  }

  static int64_t bytes(const Device& device, const GemmSize& size) {
    return partial_results(size, plan(device, size), nullptr).bytes();
  }

  template <class A, class B>
  static void run(const Device& device, const char* name, const GemmSize& size, const A& a, const B& b,
                  const Epilogue& epilogue, void* workspace) {
    using Kernel = void (*)(A, B, GemmGrid, Epilogue);
    const Kernel kernels[] = {simt_gemm_kernel<Tiles, A, B>...};
    const int threads[] = {Tiles::kThreads...};

    const GemmPlan chosen = plan(device, size);
    const View partials = partial_results(size, chosen, workspace);
    const Epilogue first = chosen.splits == 1 ? epilogue : Epilogue(overwrite(partials));
    const GemmGrid grid{Divisor(ceil_div(first.width(), chosen.tile.cols)), static_cast<int>(size.m),
                        static_cast<int>(size.k), static_cast<int>(chosen.split_depth)};
    const dim3 blocks(ceil_div(size.m, chosen.tile.rows) * grid.tiles_across.value(), chosen.splits);
    kernels[chosen.choice]<<<blocks, threads[chosen.choice], 0, device.stream>>>(a, b, grid, first);
    check_launch(name);
    if (chosen.splits > 1) sum_splits(device, partials, chosen.splits, epilogue);
  }
};

}  // namespace ringlet::cuda
