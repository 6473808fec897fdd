// Launches a product on Hopper.
#pragma once

#include <map>

#include "kernels/cuda/hopper/main_loop.cuh"

namespace ringlet::cuda::hopper {

// The widths of tile, in boxes, that one kind of product chooses among.
template <int... kWidths>
struct Gemm {
  static int64_t bytes(const Device& device, const Boxes& size) {
    return Output::workspace_bytes(size, plan(size, {kWidths...}, device.multiprocessors).splits);
  }

  // `tap_width` is the output's pitch: only a weight gradient has more than one tap in a row.
  template <class A, class B>
  static void run(const Device& device, const char* name, const Boxes& size, const A& a, const B& b,
                  const Epilogue& epilogue, int64_t tap_width, void* workspace) {
    struct Kernel {
      void (*function)(A, B, Schedule, Output);
      int shared_bytes;
    };
    const std::map<int, Kernel> by_width{{kWidths, {wgmma_gemm_kernel<kWidths, A, B>, sizeof(Shared<kWidths>)}}...};

    const Schedule schedule = plan(size, {kWidths...}, device.multiprocessors);
    const Output output(epilogue, size.across, tap_width, schedule.splits, workspace);
    const auto [function, shared_bytes] = by_width.at(schedule.tile_width);
    const int blocks = std::min(schedule.tasks(), device.multiprocessors);
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes), name);
    function<<<blocks, kThreads, shared_bytes, device.stream>>>(a, b, schedule, output);
    check_launch(name);
    if (schedule.splits > 1) sum_splits(device, output);
  }
};

}  // namespace ringlet::cuda::hopper
