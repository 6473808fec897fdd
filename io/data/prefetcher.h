#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace ringlet {

// Fills batches on worker threads, and hands them over in the order in which they were asked for.
class Prefetcher {
 public:
  using Fill = std::function<void(int64_t index, std::span<uint8_t> sample)>;

  // A batch has room for `capacity` samples. With no threads, request() does the work itself.
  Prefetcher(int threads, int64_t capacity, int64_t sample_bytes);

  void request(int64_t count, const Fill& fill);  // The rest of the batch is zeros.

  // Waits for the oldest batch. Throws what its first bad sample threw.
  std::vector<uint8_t> take();

 private:
  struct Batch {
    std::vector<uint8_t> bytes;
    std::vector<std::future<void>> parts;
  };

  void work(const std::stop_token& stop);

  int64_t capacity_;
  int64_t sample_bytes_;
  std::deque<Batch> batches_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::vector<std::jthread> workers_;  // Last, so that they stop before anything that they use is destroyed.
};

}  // namespace ringlet
