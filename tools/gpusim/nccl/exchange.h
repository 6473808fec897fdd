// The calls of one group on one communicator, as work for a stream.
#pragma once

#include <nccl.h>

#include <chrono>
#include <deque>

#include "tools/gpusim/nccl/board.h"
#include "tools/gpusim/runtime/work.h"

namespace gpusim {

struct Communicator {
  Communicator(const std::string& name, int size, int rank, int device)
      : board(name, size), size(size), rank(rank), device(device) {}

  Board board;
  int size;
  int rank;
  int device;
  std::shared_ptr<Sequence> sequence = std::make_shared<Sequence>();
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::atomic<bool> aborted = false;
};

struct Call {
  enum Kind : uint8_t { send, receive, broadcast, reduce, all_reduce, reduce_scatter, all_gather };

  Kind kind;
  const void* input = nullptr;
  void* output = nullptr;
  size_t count = 0;
  ncclDataType_t type = ncclInt8;
  ncclRedOp_t op = ncclSum;
  int peer = 0;  // Or root.
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  bool captured = false;

  const char* name() const;
  bool is_collective() const { return kind > receive; }
};

class Exchange {
 public:
  Exchange(std::shared_ptr<Communicator> comm, std::vector<Call> calls)
      : comm_(std::move(comm)), calls_(std::move(calls)) {}

  Progress operator()();

 private:
  // A send is not done until its receive is: real NCCL promises no buffering either.
  struct Transfer {
    bool sends;
    int peer;
    const char* data;
    size_t bytes;
    std::string label;
    size_t moved = 0;
    bool posted = false;
    bool done = false;
  };

  // Transfers that go on side by side, and what to do when all are done.
  struct Round {
    std::vector<Transfer> transfers;
    std::function<void()> finish;
  };

  void plan();
  void plan_collective(const Call& call);
  bool send(Transfer& transfer) const;
  bool receive(Transfer& transfer) const;
  void note_stall(uint64_t doorbell, RankSet peers);

  std::shared_ptr<Communicator> comm_;
  std::vector<Call> calls_;
  std::deque<Round> rounds_;
  bool planned_ = false;
  std::chrono::steady_clock::time_point hopeless_since_;
};

}  // namespace gpusim
