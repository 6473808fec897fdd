// Launches a product on Hopper.
#pragma once

#include "kernels/cuda/hopper/main_loop.cuh"

namespace ringlet::cuda::hopper {

template <class Shared, class A, class B, class Output>
void launch(const Device& device, const char* name, const Product<A, B, Output>& product) {
  static_assert(sizeof(Shared) <= kMaxSharedBytes);
  const Blocks blocks(product.schedule.blocks(), product.schedule.cluster.area());
  launch_kernel(device, name, wgmma_gemm_kernel<Shared, A, B, Output>, blocks, Shared::kThreads, sizeof(Shared),
                product);
}

template <Rectangle... kTiles>
int64_t gemm_bytes(Tiles<kTiles...> tiles, const Device& device, const Boxes& size) {
  return SplitSums::workspace_bytes(size, tiles.plan(size, device.multiprocessors).splits.value());
}

template <Rectangle... kTiles, class A, class B, class Output>
void gemm(Tiles<kTiles...> tiles, const Device& device, const char* name, const Boxes& size, const A& a, const B& b,
          const Output& output, void* workspace) {
  const Schedule schedule = tiles.plan(size, device.multiprocessors);
  const SplitSums split_sums(device, size, schedule.splits.value(), workspace);
  const Product<A, B, Output> product{a, b, output, schedule, split_sums, static_cast<int>(size.across)};
  ((schedule.tile == kTiles ? launch<Block<kTiles.tall, kTiles.wide>>(device, name, product) : void()), ...);
}

}  // namespace ringlet::cuda::hopper
