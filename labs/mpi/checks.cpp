// Every check runs on the ranks of a real MPI job.
#include <mpi.h>

#include <cmath>

#include "dist/job/mpi_group.h"
#include "kernels/backend.h"
#include "labs/check.h"

// MPI lets a program put its own functions before the library's, which it then calls as PMPI_....
namespace {

int detours = 0;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks) {
  ++detours;
  return PMPI_Send(data, count, type, to, tag, ranks);
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks, MPI_Request* request) {
  ++detours;
  return PMPI_Isend(data, count, type, to, tag, ranks, request);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm ranks) {
  ++detours;
  return PMPI_Bcast(data, count, type, root, ranks);
}

int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm ranks) {
  ++detours;
  return PMPI_Allreduce(from, to, count, type, op, ranks);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace ringlet::lab {
namespace {

constexpr int64_t kLong = 300'000;  // Floats: more than two pieces, and more than MPI sends without a receiver.
constexpr int64_t kSliceLength = 16;

std::string on(const Group& group, const char* what) { return fmt::format("on rank {}, {}", group.rank(), what); }
int right_of(const Group& group) { return (group.rank() + 1) % group.size(); }
int left_of(const Group& group) { return (group.rank() + group.size() - 1) % group.size(); }

void pass_right(Group& group, int64_t count) {
  Array mine = Array::random({count}, group.rank());
  Array theirs = Array::unwritten({count});
  group.exchange(mine.view(), right_of(group), theirs.view(), left_of(group));
  std::fill_n(mine.view().row(), count, NAN);  // It must have gone by now.
  theirs.require_equal(on(group, "received"), Array::random({count}, left_of(group)));
}

// The sender has the given code, which cuts a long message into pieces.
void check_pieces(Group& group) {
  Array mine = Array::random({kLong}, group.rank());
  Array theirs = Array::unwritten({kLong});
  group.start_send(mine.view(), right_of(group));
  group.exchange({}, right_of(group), theirs.view(), left_of(group));
  theirs.require_equal(on(group, "received"), Array::random({kLong}, left_of(group)));
  group.finish_sends();
}

// What was sent first is asked for last.
void check_channels(Group& group) {
  Array early = Array::random({8}, 10 + group.rank());
  Array late = Array::random({8}, 20 + group.rank());
  Array received = Array::unwritten({8});
  group.start_send(early.view(), right_of(group));
  group.exchange_on(Group::Channel::sums, late.view(), right_of(group), received.view(), left_of(group));
  received.require_equal(on(group, "on the channel `sums`, received"), Array::random({8}, 20 + left_of(group)));
  group.exchange({}, right_of(group), received.view(), left_of(group));
  received.require_equal(on(group, "on the channel `main`, received"), Array::random({8}, 10 + left_of(group)));
  group.finish_sends();
}

void check_gather(Group& group) {
  const auto message_of = [](int rank) {
    return rank == 1 ? "" : fmt::format("rank{}{}:{}", '\0', rank, std::string(secret_number(rank, 1, 20), 'x'));
  };
  const std::vector<std::string> messages = group.gather_messages(message_of(group.rank()));
  require_equal(on(group, "messages"), messages.size(), group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    require(messages[rank] == message_of(rank), "{} {}: expected its {} bytes, got {} others",
            on(group, "the message of rank"), rank, message_of(rank).size(), messages[rank].size());
  }
}

struct Buffers {
  Group& group;
  std::shared_ptr<Pool> pool = std::make_shared<Pool>(make_reference_backend());
  std::unique_ptr<Collectives> collectives = group.native_collectives(*pool);
  Array buffer = Array::random({group.size(), kSliceLength}, group.rank());
  Array total = Array::zeros(buffer.shape());

  explicit Buffers(Group& ranks) : group(ranks) {
    for (int rank = 0; rank < group.size(); ++rank) {
      const Array part = Array::random(buffer.shape(), rank);
      for (int64_t i = 0; i < total.size(); ++i) total[i] += part[i];
    }
  }

  View flat() { return buffer.view().range(0, buffer.size()); }
};

void check_all_reduce(Group& group) {
  Buffers own(group);
  own.collectives->all_reduce(own.flat());
  own.buffer.require_equal(on(group, "buffer"), own.total);
}

void check_reduce_scatter(Group& group) {
  constexpr int64_t kPadding = kSliceLength / 2;  // Zeros on every rank, at the start of the first slice.
  Buffers own(group);
  for (int64_t i = 0; i < kPadding; ++i) own.buffer[i] = own.total[i] = 0;
  own.collectives->reduce_scatter(own.flat());
  for (int64_t i = group.rank() * kSliceLength; i < (group.rank() + 1) * kSliceLength; ++i) {
    require_equal(fmt::format("{}[{}]", on(group, "buffer"), i), own.buffer[i], own.total[i]);
  }
  for (int64_t i = 0; i < kPadding; ++i) require_equal(on(group, "the padding in slice 0"), own.buffer[i], 0);
}

void check_all_gather(Group& group) {
  Buffers own(group);
  std::copy_n(own.total.view().row(group.rank()), kSliceLength, own.buffer.view().row(group.rank()));
  own.collectives->all_gather(own.flat());
  own.buffer.require_equal(on(group, "buffer"), own.total);
}

void check_no_detours(Group& group) {
  check_reduce_scatter(group);
  check_all_gather(group);
  require_equal(on(group, "sends, broadcasts and all-reduces in reduce_scatter and all_gather"), detours, 0);
}

template <class Check>
std::function<void()> in_job(Check check) {
  return [check] {
    MPI_Init(nullptr, nullptr);
    check(*make_mpi_group());
    MPI_Finalize();
  };
}

}  // namespace

Checks checks() {
  return {{"exchange", in_job([](Group& group) { pass_right(group, 8); })},
          {"no_deadlock", in_job([](Group& group) { pass_right(group, kLong); })},
          {"pieces", in_job(check_pieces)},
          {"channels", in_job(check_channels)},
          {"gather_messages", in_job(check_gather)},
          {"all_reduce", in_job(check_all_reduce)},
          {"reduce_scatter", in_job(check_reduce_scatter)},
          {"all_gather", in_job(check_all_gather)},
          {"no_detours", in_job(check_no_detours)}};
}

}  // namespace ringlet::lab
