// The messages between the ranks of an MPI job.
#include "dist/job/mpi_group.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <numeric>
#include <span>
#include <thread>

#include "engine/errors.h"
#include "kernels/backend.h"

namespace ringlet {
namespace {

using Clock = std::chrono::steady_clock;

// A long message goes in pieces. Their arrivals tell a slow link from a dead one, and MPI's counts are only ints.
constexpr int64_t kPieceBytes = 512 << 10;

constexpr int kPollsWithoutNaps = 500;  // Not a time: on a shared core, most of that would be other ranks' work.
constexpr int kIdlePerNap = 16;
constexpr auto kLongestNap = std::chrono::milliseconds(2);

void check(int status, std::string_view call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw failure("{}: {}", call, text.data());
}

int as_count(int64_t count) {
  if (count > INT_MAX) throw failure("a message of {} items is more than MPI can count", count);
  return static_cast<int>(count);
}

// Calls start(piece, count) on consecutive pieces of a view's bytes.
template <class Start>
void for_pieces(View view, const Start& start) {
  for (int64_t first = 0; first < view.bytes(); first += kPieceBytes)
    start(static_cast<std::byte*>(view.data) + first, as_count(std::min(kPieceBytes, view.bytes() - first)));
}

void start_pieces(View send, int to, Group::Channel channel, std::vector<MPI_Request>& requests) {
  for_pieces(send, [&](const void* piece, int bytes) {
    check(MPI_Isend(piece, bytes, MPI_BYTE, to, static_cast<int>(channel), MPI_COMM_WORLD, &requests.emplace_back()),
          "MPI_Isend");
  });
}

// MPI's own waits spin. That takes a core from the network's threads, or from the very rank that is waited for. This
// one naps for a small part of the time that nothing has moved, so it is never late by much.
void wait_for(std::span<MPI_Request> requests, Vitals& vitals) {
  const Vitals::Waiting waiting(vitals);
  auto moved = Clock::now();
  for (MPI_Request& request : requests) {
    int done = 0;
    for (int64_t polls = 0;; ++polls) {
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done != 0) break;
      if (polls < kPollsWithoutNaps) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::min<Clock::duration>((Clock::now() - moved) / kIdlePerNap, kLongestNap));
      }
    }
    moved = Clock::now();
    vitals.note_progress();
  }
}

// These are MPI's blocking calls, which are its fastest, and which wait in its own way.
class MpiCollectives final : public Collectives {
 public:
  MpiCollectives(Group& group, Pool& pool) : Collectives(group.rank(), group.size(), pool), vitals_(group.vitals()) {}

  // lab: mpi
  void reduce_scatter(View buffer) override {
    const View own = own_slice(buffer);
    View sum = own;  // Not in place: MPI would leave the result in rank 0's slice.
    sum.data = pool().workspace(own.bytes());
    const Vitals::Waiting waiting(vitals_);
    check(MPI_Reduce_scatter_block(buffer.data, sum.data, floats_in(own), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
          "MPI_Reduce_scatter_block");
    backend().copy(sum, own);
  }

  void all_gather(View buffer) override {
    const Vitals::Waiting waiting(vitals_);
    check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, buffer.data, as_count(own_slice(buffer).bytes()), MPI_BYTE,
                        MPI_COMM_WORLD),
          "MPI_Allgather");
  }

  void all_reduce(View buffer) override {
    const Vitals::Waiting waiting(vitals_);
    check(MPI_Allreduce(MPI_IN_PLACE, buffer.data, floats_in(buffer), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
          "MPI_Allreduce");
  }
  // end of lab

 private:
  static int floats_in(View view) {
    if (view.type != DType::f32) throw bad_input("MPI's own collectives sum only f32");
    return as_count(view.stored());
  }

  Vitals& vitals_;
};

class MpiGroup final : public Group {
 public:
  MpiGroup() {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void start_send(View send, int to) override { start_pieces(send, to, Channel::main, sends_); }

  void finish_sends() override {
    wait_for(sends_, vitals());
    sends_.clear();
  }

  // lab: mpi
  void exchange_on(Channel channel, View send, int to, View receive, int from) override {
    const int tag = static_cast<int>(channel);
    std::vector<MPI_Request> requests;
    for_pieces(receive, [&](void* piece, int bytes) {
      check(MPI_Irecv(piece, bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, &requests.emplace_back()), "MPI_Irecv");
    });
    start_pieces(send, to, channel, requests);
    wait_for(requests, vitals());
  }

  std::vector<std::string> gather_messages(const std::string& mine) override {
    const int length = as_count(std::ssize(mine));
    std::vector<int> lengths(size_);
    std::array<MPI_Request, 1> request{};
    check(MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD, request.data()),
          "MPI_Iallgather");
    wait_for(request, vitals());

    std::vector<int> starts(size_);
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
    std::string all(starts.back() + lengths.back(), '\0');
    check(MPI_Iallgatherv(mine.data(), length, MPI_BYTE, all.data(), lengths.data(), starts.data(), MPI_BYTE,
                          MPI_COMM_WORLD, request.data()),
          "MPI_Iallgatherv");
    wait_for(request, vitals());

    std::vector<std::string> messages(size_);
    for (int rank = 0; rank < size_; ++rank) messages[rank] = all.substr(starts[rank], lengths[rank]);
    return messages;
  }
  // end of lab

  std::unique_ptr<Collectives> native_collectives(Pool& pool) override {
    return std::make_unique<MpiCollectives>(*this, pool);
  }

 private:
  int rank_ = 0;
  int size_ = 1;
  std::vector<MPI_Request> sends_;
};

}  // namespace

std::shared_ptr<Group> make_mpi_group() { return std::make_shared<MpiGroup>(); }

}  // namespace ringlet
