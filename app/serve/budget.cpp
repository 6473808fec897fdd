#include "app/serve/budget.h"

#include <malloc.h>

#include <algorithm>

namespace ringlet {

Budget::Share Budget::take(int64_t bytes) {
  if (bytes <= small_) return try_take(bytes);
  bytes = std::min(bytes, whole_);
  std::unique_lock lock(mutex_);
  const int64_t ticket = next_ticket_++;
  changed_.wait(lock, [&] { return ticket == next_served_ && bytes <= free_; });
  ++next_served_;
  changed_.notify_all();
  return share_of(bytes);
}

Budget::Share Budget::try_take(int64_t bytes) {
  if (bytes <= small_) return {this, [](void*) {}};
  bytes = std::min(bytes, whole_);
  const std::scoped_lock lock(mutex_);
  return next_ticket_ == next_served_ && bytes <= free_ ? share_of(bytes) : nullptr;
}

Budget::Share Budget::share_of(int64_t bytes) {
  free_ -= bytes;
  return {this, [bytes](Budget* budget) { budget->give_back(bytes); }};
}

// Small blocks go back to the system only when malloc is told to look for them, which takes a moment.
void Budget::give_back(int64_t bytes) {
  constexpr int64_t kWorthTrimming = 4 << 20;
  std::unique_lock lock(mutex_);
  free_ += bytes;
  changed_.notify_all();
  untrimmed_ += bytes;
  if (untrimmed_ < kWorthTrimming) return;
  untrimmed_ = 0;
  lock.unlock();
  malloc_trim(0);
}

void return_large_blocks() {
  constexpr int kLargeBlock = 1 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargeBlock);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargeBlock);
}

}  // namespace ringlet
