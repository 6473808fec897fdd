// Bugs with mbarriers, TMA, wgmma, clusters and early starts. The line that a check must name ends in a comment with
// the case's name.
#include <cuda_bf16.h>

#include "tests/gpusim/planted.h"

namespace {

constexpr int kThreads = 128;
constexpr int kCount = 2 * kThreads;
constexpr int kTileBytes = kThreads * sizeof(int);

enum class Bug {
  none,
  skipped_mbarrier_wait,
  too_many_bytes_expected,
  unpublished_mbarrier,
  stage_reused_too_soon,
  unfenced_tma_store,
  source_reused_too_soon,
  exit_during_tma_store,
  unfenced_wgmma,
  sums_read_too_soon,
  operand_reused_too_soon,
  missing_cluster_barrier,
  exited_neighbour,
  read_before_grid_wait,
  write_without_grid_wait,
};

__device__ void fence_proxy() { asm volatile("fence.proxy.async;" ::: "memory"); }

__device__ void load_tile(int* tile, const int* from, unsigned barrier, int expected_bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(expected_bytes) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(tile)),
               "l"(from), "n"(kTileBytes), "r"(barrier)
               : "memory");
}

__device__ void wait_for(unsigned barrier, int parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(
          barrier),
      "r"(parity)
      : "memory");
}

// Copies two tiles through one stage of shared memory.
__global__ void through_tma_load(const int* in, int* out, Bug bug) {
  __shared__ alignas(16) int tile[kThreads];
  __shared__ uint64_t storage;
  const unsigned barrier = shared_address(&storage);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  if (bug != Bug::unpublished_mbarrier) __syncthreads();
  for (int step = 0; step < 2; ++step) {
    const int expected = bug == Bug::too_many_bytes_expected ? 2 * kTileBytes : kTileBytes;
    const int* from = in + step * kThreads;
    if (threadIdx.x == 32) load_tile(tile, from, barrier, expected);  // stage_reused_too_soon unpublished_mbarrier
    __syncthreads();
    if (bug != Bug::skipped_mbarrier_wait) wait_for(barrier, step);  // too_many_bytes_expected
    out[step * kThreads + threadIdx.x] = tile[threadIdx.x];          // skipped_mbarrier_wait
    if (bug != Bug::stage_reused_too_soon) __syncthreads();
  }
}

__device__ void store_tile(int* to, const int* tile) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(to),
               "r"(shared_address(tile)), "n"(kTileBytes)
               : "memory");
}

__global__ void through_tma_store(const int* in, int* out, Bug bug) {
  __shared__ alignas(16) int tile[kThreads];
  for (int step = 0; step < 2; ++step) {
    tile[threadIdx.x] = in[step * kThreads + threadIdx.x];  // source_reused_too_soon
    if (bug != Bug::unfenced_tma_store) fence_proxy();
    __syncthreads();
    if (threadIdx.x == 0) store_tile(out + step * kThreads, tile);  // unfenced_tma_store
    const Bug skips_wait = step == 0 ? Bug::source_reused_too_soon : Bug::exit_during_tma_store;
    if (bug != skips_wait) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    __syncthreads();
  }
}  // exit_during_tma_store

__device__ void start_product(float (&sums)[4], uint64_t descriptor) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %4, 0, 1, 1, 0, 0;"
               : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[2]), "=f"(sums[3])
               : "l"(descriptor)
               : "memory");
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// A and B are the same 8 x 16 ones, over and over, so every sum is 16.
__global__ void through_wgmma(const int* in, int* out, Bug bug) {
  __shared__ alignas(128) __nv_bfloat16 ones[kThreads];
  ones[threadIdx.x] = 1;
  if (bug != Bug::unfenced_wgmma) fence_proxy();
  __syncthreads();
  const uint64_t descriptor = shared_address(ones) >> 4 | 128 >> 4 << 16;
  float sums[4];
  start_product(sums, descriptor);                                 // unfenced_wgmma
  if (bug == Bug::operand_reused_too_soon) ones[threadIdx.x] = 0;  // operand_reused_too_soon
  if (bug != Bug::sums_read_too_soon) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  asm volatile("" : "+f"(sums[0]), "+f"(sums[3])::"memory");
  const int zero = static_cast<int>(sums[0] + sums[3]) - 32;  // sums_read_too_soon
  for (int i = threadIdx.x; i < kCount; i += kThreads) out[i] = in[i] + zero;
}

__device__ void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// Each block of the pair copies what the other has loaded.
__global__ __cluster_dims__(2) void through_neighbour(const int* in, int* out, Bug bug) {
  __shared__ int tile[kThreads];
  tile[threadIdx.x] = 0;
  sync_cluster();
  tile[threadIdx.x] = in[blockIdx.x * kThreads + threadIdx.x];  // missing_cluster_barrier
  if (bug != Bug::missing_cluster_barrier) sync_cluster();
  const int* other = static_cast<const int*>(__cluster_map_shared_rank(tile, blockIdx.x ^ 1));
  out[(blockIdx.x ^ 1) * kThreads + threadIdx.x] = other[threadIdx.x];  // exited_neighbour missing_cluster_barrier
  if (bug != Bug::exited_neighbour) sync_cluster();
}

template <void (*kKernel)(const int*, int*, Bug), Bug kBug>
bool copies(bool bug) {
  const DeviceArray<int> in(counting(kCount));
  const DeviceArray<int> out(kCount);
  kKernel<<<2, kThreads>>>(in.data(), out.data(), bug ? kBug : Bug::none);
  return out.to_host() == counting(kCount);
}

__global__ void after_another(const int* in, int* out, Bug bug) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const bool skips_wait = bug == Bug::write_without_grid_wait && threadIdx.x == 5;
  if (bug == Bug::read_before_grid_wait && in[i] < 0) return;  // read_before_grid_wait
  if (!skips_wait) cudaGridDependencySynchronize();
  const int value = skips_wait ? i : in[i];
  out[i] = value;  // write_without_grid_wait
}

// In a graph of two copies, the second may start before the first has ended. The first may not, so it need not wait.
template <Bug kBug>
bool copies_early(bool bug) {
  const DeviceArray<int> in(counting(kCount));
  const DeviceArray<int> between(kCount);
  const DeviceArray<int> out(kCount);
  cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{2, kThreads, 0, cudaStreamPerThread, &early, 1};

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  cudaStreamBeginCapture(config.stream, cudaStreamCaptureModeGlobal);
  after_another<<<2, kThreads, 0, config.stream>>>(in.data(), between.data(), kBug);
  cudaLaunchKernelEx(&config, after_another, between.data(), out.data(), bug ? kBug : Bug::none);
  cudaStreamEndCapture(config.stream, &graph);
  cudaGraphInstantiate(&instance, graph, 0);
  cudaGraphLaunch(instance, config.stream);
  return out.to_host() == counting(kCount);
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(
      {
          {"skipped_mbarrier_wait", copies<through_tma_load, Bug::skipped_mbarrier_wait>},
          {"too_many_bytes_expected", copies<through_tma_load, Bug::too_many_bytes_expected>},
          {"unpublished_mbarrier", copies<through_tma_load, Bug::unpublished_mbarrier>},
          {"stage_reused_too_soon", copies<through_tma_load, Bug::stage_reused_too_soon>},
          {"unfenced_tma_store", copies<through_tma_store, Bug::unfenced_tma_store>},
          {"source_reused_too_soon", copies<through_tma_store, Bug::source_reused_too_soon>},
          {"exit_during_tma_store", copies<through_tma_store, Bug::exit_during_tma_store>},
          {"unfenced_wgmma", copies<through_wgmma, Bug::unfenced_wgmma>},
          {"sums_read_too_soon", copies<through_wgmma, Bug::sums_read_too_soon>},
          {"operand_reused_too_soon", copies<through_wgmma, Bug::operand_reused_too_soon>},
          {"missing_cluster_barrier", copies<through_neighbour, Bug::missing_cluster_barrier>},
          {"exited_neighbour", copies<through_neighbour, Bug::exited_neighbour>},
          {"read_before_grid_wait", copies_early<Bug::read_before_grid_wait>},
          {"write_without_grid_wait", copies_early<Bug::write_without_grid_wait>},
      },
      argc, argv);
}
