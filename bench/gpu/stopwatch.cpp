#include "bench/gpu/stopwatch.h"

#include "kernels/cuda/runtime/check.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/cases/table.h"

namespace ringlet::bench {
namespace {

using cuda::check;

constexpr int64_t kCacheSizesRead = 3;  // The cache does not always drop its oldest line.

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Event timing_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "cudaEventCreate");
  return {event, cudaEventDestroy};
}

// Only reads, so that it leaves the next kernel no lines to write back.
struct LongSum {
  cases::Case sum;
  cases::StagedCase staged;

  LongSum(Backend& backend, int64_t bytes)
      : sum(cases::sum_squares(cases::flat(bytes / size_of(DType::f32)))),
        staged(backend, sum, cases::starting_contents(sum), cases::Memory::bare) {}
};

}  // namespace

double gpu_seconds(Backend& backend, const Task& task) {
  auto* const stream = static_cast<cudaStream_t>(backend.stream());
  const Event start = timing_event();
  const Event stop = timing_event();
  const Task graph = backend.capture(task);
  graph();  // Uploads the graph, and keeps the GPU busy while the timed launch is enqueued.
  check(cudaEventRecord(start.get(), stream), "cudaEventRecord");
  graph();
  check(cudaEventRecord(stop.get(), stream), "cudaEventRecord");
  backend.synchronize();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
  return milliseconds / 1e3;
}

Task l2_eviction(Backend& backend) {
  int cache_bytes = 0;
  check(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0), "cudaDeviceGetAttribute");
  const auto reader = std::make_shared<LongSum>(backend, kCacheSizesRead * cache_bytes);
  reader->staged.call();  // Loads the kernel before any capture.
  return [reader] { reader->staged.call(); };
}

}  // namespace ringlet::bench
