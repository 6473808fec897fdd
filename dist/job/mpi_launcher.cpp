#include "dist/job/mpi_launcher.h"

#include <fmt/format.h>
#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

namespace ringlet {
namespace {

constexpr auto kGrace = std::chrono::milliseconds(2500);  // A launcher takes two seconds to kill its own ranks.
constexpr auto kPoll = std::chrono::milliseconds(10);
// At the first signal mpirun begins to end the job. At the second, or in Open MPI 5 the third, it stops waiting for it.
constexpr int kSignals = 3;

bool ends_in_time(pid_t process) {
  for (auto waited = 0 * kPoll; waited < kGrace; waited += kPoll) {
    if (kill(process, 0) != 0) return true;
    std::this_thread::sleep_for(kPoll);
  }
  return false;
}

// Does what a user does with Ctrl-C. That takes a process of its own, since the ranks are the first to be killed.
void keep_interrupting(pid_t launcher, bool at_once) {
  if (fork() != 0) return;
  setsid();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);  // The launcher waits for them.
  for (int sent = 0; sent < kSignals; ++sent) {
    if ((sent > 0 || !at_once) && ends_in_time(launcher)) break;
    kill(launcher, SIGTERM);
  }
  _exit(0);
}

}  // namespace

void abort_across_hosts(int status) {
  const pid_t parent = getppid();
  std::error_code unreadable;
  const auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", parent), unreadable).filename();
  if (program == "orterun" || program == "prte") {  // What mpirun is in versions 4 and 5.
    keep_interrupting(parent, true);
    std::this_thread::sleep_for(kSignals * kGrace);  // No MPI_Abort first: a signal after that crashes mpirun.
  } else if (program == "orted" || program == "prted") {
    keep_interrupting(parent, false);
  }
  MPI_Abort(MPI_COMM_WORLD, status);
}

}  // namespace ringlet
