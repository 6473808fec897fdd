// The shared memory in which the ranks of one communicator meet and pass messages.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "tools/gpusim/settings.h"

namespace gpusim {

using RankSet = uint64_t;  // A bit for each rank.
constexpr int kMaxRanks = kMaxGpus;

struct Member {
  enum State : int { absent, joined, left };

  std::atomic<State> state;
  int process;
  int world_size;
  uint64_t gpu;  // Its host and bus.

  std::atomic<uint64_t> doorbell;    // Grows when a peer changes a channel to or from this rank.
  std::atomic<uint64_t> stalled_at;  // 1 + `doorbell` when it last found nothing to do.
  std::atomic<RankSet> waiting_for;
};

// Carries one message at a time from one rank to another, through a circular buffer.
struct Channel {
  std::atomic<uint64_t> messages_posted;
  std::atomic<uint64_t> messages_received;
  std::atomic<uint64_t> bytes_written;
  std::atomic<uint64_t> bytes_read;
  std::array<char, 128> label;  // What the sender thinks the message is. The receiver must agree.
  std::array<char, 256 * kKiB> buffer;
};

class Board {
 public:
  Board(const std::string& name, int world_size);
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board();

  void forget_name() const;  // Once every rank has come.

  Member& member(int rank) const;
  Channel& channel(int from, int to) const;

  bool has_gone(int rank) const;

  // The ranks that `rank` waits for, directly or not, if all of them are stalled too. Otherwise none.
  RankSet stalled_with(int rank) const;

 private:
  std::string name_;
  int world_size_;
  size_t bytes_;
  void* memory_;
};

}  // namespace gpusim
