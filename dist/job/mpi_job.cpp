// The start and the end of an MPI job.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

#include "dist/job/mpi_group.h"
#include "dist/job/mpi_watchdog.h"
#include "engine/errors.h"

namespace ringlet {

// However many ranks fail, one message is printed and no rank is left waiting.
int run_mpi_group(const std::string& program, const std::function<void(const std::shared_ptr<Group>&)>& body) {
  // Without a launcher, Open MPI 4 would start a daemon, and need ssh.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  if (provided < MPI_THREAD_MULTIPLE) {
    fmt::print(stderr, "{}: this MPI library was built without MPI_THREAD_MULTIPLE\n", program);
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(Error::Cause::failure));
  }
  const std::shared_ptr<Group> group = make_mpi_group();
  Watchdog watchdog(program, *group);

  std::optional<Error> error;
  try {
    body(group);
    group->set_activity("the end");
    group->gather_messages("");  // No watchdog may stop while another rank can still fail.
  } catch (const std::exception& exception) {
    error = as_error(exception);
  }
  std::fflush(stdout);
  const int status = watchdog.finish(error);
  MPI_Finalize();
  return status;
}

}  // namespace ringlet
