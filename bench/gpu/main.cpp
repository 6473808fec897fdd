// The CUDA kernels beside cuBLAS and cuDNN, on the first visible GPU. No other program of ours loads those two.
#include <fmt/core.h>
#include <omp.h>

#include "bench/gpu/libraries.h"

namespace ringlet::bench {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw Error(fmt::format("CUDA: {}", cudaGetErrorString(status)));
}

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

Platform gpu_platform(bool with_peers) {
  const GpuSearch search = find_gpus();
  if (search.gpus.empty()) throw Error("no GPU: " + search.why_none);
  const std::shared_ptr<Backend> gpu = make_cuda_backend(0);
  Platform platform{.backend = gpu,
                    .seconds = [gpu](const Task& task) { return gpu_seconds(*gpu, task); },
                    .oracle = make_cpu_backend(omp_get_max_threads())};
  if (with_peers) platform.libraries = {cublas(*gpu), cudnn(*gpu, CUDNN_TENSOR_NHWC), cudnn(*gpu, CUDNN_TENSOR_NCHW)};
  return platform;
}

}  // namespace

double gpu_seconds(Backend& backend, const Task& task) {
  auto* const stream = static_cast<cudaStream_t>(backend.stream());
  const Event start = make_event();
  const Event stop = make_event();
  check(cudaEventRecord(start.get(), stream));
  task();
  check(cudaEventRecord(stop.get(), stream));
  check(cudaEventSynchronize(stop.get()));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds / 1e3;
}

}  // namespace ringlet::bench

int main(int argc, char** argv) { return ringlet::bench::run_benchmarks(argc, argv, ringlet::bench::gpu_platform); }
