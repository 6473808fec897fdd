#include "dist/mpi_group.h"

#include <mpi.h>

#include <array>
#include <climits>
#include <numeric>
#include <span>
#include <thread>

#include "engine/errors.h"

namespace ringlet {
namespace {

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

// MPI's own waits spin. When ranks outnumber cores, that starves the very rank that is waited for.
void wait_for(std::span<MPI_Request> requests) {
  for (int done = 0;; std::this_thread::yield()) {
    check(MPI_Testall(as_count(std::ssize(requests)), requests.data(), &done, MPI_STATUSES_IGNORE), "MPI_Testall");
    if (done != 0) return;
  }
}

class MpiCollectives final : public Collectives {
 public:
  using Collectives::Collectives;

  void reduce_scatter(View buffer) override {
    const View own = own_slice(buffer);
    View sum = own;  // Not in place: MPI would leave the result in rank 0's slice.
    sum.data = pool().workspace(own.bytes());
    check(MPI_Reduce_scatter_block(buffer.data, sum.data, floats_in(own), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
          "MPI_Reduce_scatter_block");
    backend().copy(sum, own);
  }

  void all_gather(View buffer) override {
    check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, buffer.data, as_count(own_slice(buffer).bytes()), MPI_BYTE,
                        MPI_COMM_WORLD),
          "MPI_Allgather");
  }

  void all_reduce(View buffer) override {
    check(MPI_Allreduce(MPI_IN_PLACE, buffer.data, floats_in(buffer), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
          "MPI_Allreduce");
  }

 private:
  static int floats_in(View view) {
    if (view.type != DType::f32) throw bad_input("MPI's own collectives sum only f32");
    return as_count(view.stored());
  }
};

}  // namespace

MpiGroup::MpiGroup() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

void MpiGroup::exchange(View send, int to, View receive, int from) {
  std::array<MPI_Request, 2> requests{};
  check(MPI_Irecv(receive.data, as_count(receive.bytes()), MPI_BYTE, from, 0, MPI_COMM_WORLD, &requests[0]),
        "MPI_Irecv");
  check(MPI_Isend(send.data, as_count(send.bytes()), MPI_BYTE, to, 0, MPI_COMM_WORLD, &requests[1]), "MPI_Isend");
  wait_for(requests);
}

std::vector<std::string> MpiGroup::gather_messages(const std::string& mine) {
  const int length = as_count(std::ssize(mine));
  std::vector<int> lengths(size_);
  std::array<MPI_Request, 1> request{};
  check(MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD, request.data()),
        "MPI_Iallgather");
  wait_for(request);

  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(starts.back() + lengths.back(), '\0');
  check(MPI_Iallgatherv(mine.data(), length, MPI_BYTE, all.data(), lengths.data(), starts.data(), MPI_BYTE,
                        MPI_COMM_WORLD, request.data()),
        "MPI_Iallgatherv");
  wait_for(request);

  std::vector<std::string> messages(size_);
  for (int rank = 0; rank < size_; ++rank) messages[rank] = all.substr(starts[rank], lengths[rank]);
  return messages;
}

std::unique_ptr<Collectives> MpiGroup::native_collectives(Pool& pool) {
  return std::make_unique<MpiCollectives>(rank_, size_, pool);
}

}  // namespace ringlet
