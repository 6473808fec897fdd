#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

namespace ringlet {

// Memory that requests share. Large ones wait their turn for it, in the order of their coming. Small ones never wait:
// there are no more of those than connections.
class Budget {
 public:
  using Share = std::shared_ptr<void>;  // Gives its bytes back when the last copy goes.
  static constexpr int64_t kSmallBytes = 256 << 10;

  explicit Budget(int64_t bytes, int64_t small = kSmallBytes) : whole_(bytes), small_(small), free_(bytes) {}

  Share take(int64_t bytes);      // For more than the whole, it waits for the whole.
  Share try_take(int64_t bytes);  // Null instead of waiting.

 private:
  Share share_of(int64_t bytes);
  void give_back(int64_t bytes);

  const int64_t whole_;
  const int64_t small_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t free_;
  int64_t next_ticket_ = 0;
  int64_t next_served_ = 0;
  int64_t untrimmed_ = 0;
};

// Has malloc return large blocks to the system as they are freed. Left to itself, it would learn to keep them, for each
// of the server's threads apart.
void return_large_blocks();

}  // namespace ringlet
