#include "io/data/prefetcher.h"

#include <algorithm>

#include "kernels/geometry.h"

namespace ringlet {

Prefetcher::Prefetcher(int threads, int64_t capacity, int64_t sample_bytes)
    : capacity_(capacity), sample_bytes_(sample_bytes) {
  for (int i = 0; i < threads; ++i) workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void Prefetcher::request(int64_t count, const Fill& fill) {
  Batch& batch = batches_.emplace_back(Batch{.bytes = std::vector<uint8_t>(capacity_ * sample_bytes_)});
  const int64_t part_size = ceil_div(count, std::max<int64_t>(std::ssize(workers_), 1));
  for (int64_t first = 0; first < count; first += part_size) {
    std::packaged_task<void()> task([this, fill, part = clip(first, part_size, count), bytes = std::span(batch.bytes)] {
      for (int64_t i = part.begin; i < part.end; ++i) fill(i, bytes.subspan(i * sample_bytes_, sample_bytes_));
    });
    batch.parts.push_back(task.get_future());
    if (workers_.empty()) {
      task();
    } else {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
  }
  wake_.notify_all();
}

std::vector<uint8_t> Prefetcher::take() {
  for (const std::future<void>& part : batches_.front().parts) part.wait();  // No worker may outlast the bytes.
  Batch batch = std::move(batches_.front());
  batches_.pop_front();
  for (std::future<void>& part : batch.parts) part.get();
  return std::move(batch.bytes);
}

void Prefetcher::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace ringlet
