// The start and the end of an MPI job. However many ranks fail, one message is printed and no rank is left waiting.
#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "dist/mpi_group.h"
#include "engine/errors.h"

namespace ringlet {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kPatience = std::chrono::seconds(3);  // For other ranks to run into the same error.

struct Failures {
  int count = 1;
  int lowest_rank = 0;
};

// The other ranks may be anywhere, so no collective can be used. Each rank that fails sends every other an empty note,
// and listens for theirs a while.
Failures compare_notes(const Group& group, MPI_Comm notes) {
  for (int other = 0; other < group.size(); ++other) {
    if (other == group.rank()) continue;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, other, 0, notes, &request);
    MPI_Request_free(&request);
  }

  Failures failures{.lowest_rank = group.rank()};
  for (const auto deadline = Clock::now() + kPatience; failures.count < group.size() && Clock::now() < deadline;) {
    int arrived = 0;
    MPI_Status note;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, notes, &arrived, &note);
    if (arrived == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    MPI_Recv(nullptr, 0, MPI_BYTE, note.MPI_SOURCE, 0, notes, MPI_STATUS_IGNORE);
    failures = {failures.count + 1, std::min(failures.lowest_rank, note.MPI_SOURCE)};
  }
  return failures;
}

// Returns only if every rank has failed. Then they can leave in good order.
void report(const std::string& program, const Error& error, const Group& group, MPI_Comm notes) {
  const Failures failures = compare_notes(group, notes);
  const bool speaks = failures.lowest_rank == group.rank();
  const bool all_failed = failures.count == group.size();
  if (speaks) {
    std::fflush(stdout);
    fmt::print(stderr, "{}: {}{}\n", program, all_failed ? "" : fmt::format("rank {}: ", group.rank()), error.what());
  }
  if (all_failed) return;
  if (!speaks) std::this_thread::sleep_for(2 * kPatience);  // Let the speaker finish, and end the job.
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(error.cause()));
}

}  // namespace

int run_mpi_group(const std::string& program, const std::function<void(const std::shared_ptr<Group>&)>& body) {
  setenv("OMPI_MCA_ess_singleton_isolated", "1",
         0);  // Without a launcher, Open MPI 4 would start a daemon, and need ssh.
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm notes = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &notes);
  const auto group = std::make_shared<MpiGroup>();

  int status = 0;
  try {
    body(group);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    report(program, error, *group, notes);
    status = static_cast<int>(error.cause());
  }
  MPI_Comm_free(&notes);
  MPI_Finalize();
  return status;
}

}  // namespace ringlet
