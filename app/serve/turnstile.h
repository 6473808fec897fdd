#pragma once

#include <condition_variable>
#include <mutex>

namespace ringlet {

// A lock that several threads may hold. GCC 12's std::counting_semaphore would do, but it can miss a wake-up.
class Turnstile {
 public:
  explicit Turnstile(int places) : free_(places) {}

  void lock() {
    std::unique_lock guard(mutex_);
    freed_.wait(guard, [&] { return free_ > 0; });
    --free_;
  }

  void unlock() {
    const std::scoped_lock guard(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  int free_;
};

}  // namespace ringlet
