// Whether ranks can be started here.
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>
#include <thread>

#include "app/doctor/checks.h"
#include "dist/job/mpi_library.h"
#include "engine/errors.h"

namespace ringlet {
namespace {

constexpr auto kMpirunPatience = std::chrono::seconds(30);

std::optional<std::string> find_on_path(const std::string& program) {
  for (const absl::string_view folder : absl::StrSplit(absl::NullSafeStringView(std::getenv("PATH")), ':')) {
    std::filesystem::path file = std::filesystem::path(std::string(folder)) / program;
    if (access(file.c_str(), X_OK) == 0 && !std::filesystem::is_directory(file)) return file;
  }
  return std::nullopt;
}

pid_t start_program(std::vector<std::string> command, int output) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&streams, output, stream);
  pid_t child = 0;
  const int problem = posix_spawn(&child, words[0], &streams, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (problem != 0) throw failure("cannot run {}: {}", command[0], std::strerror(problem));
  return child;
}

// The child's status, if it ends in time.
std::optional<int> wait_for_child(pid_t child, std::chrono::seconds patience) {
  constexpr auto kPoll = std::chrono::milliseconds(10);
  for (auto waited = 0 * kPoll; waited < patience; waited += kPoll) {
    if (int status = 0; waitpid(child, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(kPoll);
  }
  return std::nullopt;
}

struct Ran {
  bool succeeded = false;
  bool timed_out = false;
  std::string output;  // Both streams.
};

// Runs a program, named by its path, and waits for it to end. One that takes too long is ended.
// The output goes to a file, since a pipe would have to be read while waiting.
Ran run_program(std::vector<std::string> command, std::chrono::seconds patience) {
  constexpr auto kGrace = std::chrono::seconds(3);  // mpirun takes two to end its ranks.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file) throw failure("cannot create a temporary file: {}", std::strerror(errno));

  std::signal(SIGCHLD, SIG_DFL);  // If our own parent ignores it, no child would leave a status.
  const pid_t child = start_program(std::move(command), fileno(file.get()));
  const std::optional<int> status = wait_for_child(child, patience);
  if (!status) {
    for (const int signal : {SIGTERM, SIGKILL}) {
      kill(child, signal);
      if (wait_for_child(child, kGrace)) break;
    }
  }

  std::ostringstream output;
  output << std::ifstream(fmt::format("/proc/self/fd/{}", fileno(file.get()))).rdbuf();
  return {.succeeded = status == 0, .timed_out = !status, .output = output.str()};
}

// The 4 of "Open MPI v4.1.4", as a library says it, or of mpirun's "mpirun (Open MPI) 4.1.4". 0 for another MPI.
int open_mpi_major(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits("Open MPI", 1));
  const bool has_version = parts.second.starts_with(" v") || parts.second.starts_with(") ");
  return has_version ? static_cast<int>(std::strtol(&parts.second[2], nullptr, 10)) : 0;
}

// The start of what a program printed, on one line and without Open MPI's rules of dashes.
std::string gist_of(const std::string& output) {
  constexpr size_t kLongestGist = 600;
  std::string gist;
  for (const absl::string_view word : absl::StrSplit(output, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
    if (gist.size() > kLongestGist) return gist + " ...";
    if (!absl::StartsWith(word, "---")) absl::StrAppend(&gist, gist.empty() ? "" : " ", word);
  }
  return gist;
}

Finding try_two_ranks(const std::string& mpirun) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  const Ran trial = run_program({mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", "2",
                                 self, "doctor", "--only", "ranks", "--device", "cpu"},
                                kMpirunPatience);
  if (trial.succeeded) return {Level::ok, fmt::format("{} starts two ranks, and they sum over a ring", mpirun)};

  if (trial.timed_out) {
    return {Level::problem, fmt::format("{} did not finish two ranks in {} s", mpirun, kMpirunPatience.count()),
            "check that this host's name resolves, and that no firewall or VPN is in the way. On one host, "
            "OMPI_MCA_pml=ob1 with OMPI_MCA_btl=self,vader keeps messages off the network"};
  }
  Finding finding{Level::problem, fmt::format("{} cannot run two ranks: {}", mpirun, gist_of(trial.output)),
                  fmt::format("`mpirun -np 2 --oversubscribe {} doctor` prints the whole message", self)};
  if (absl::StrContains(trial.output, "MPI_THREAD_MULTIPLE"))
    finding.remedy = "build Ringlet with an Open MPI that supports threads, as Debian's and conda-forge's do";
  if (absl::StrContains(trial.output, "plm_rsh_agent"))
    finding.remedy = "install an ssh client (openssh-client), or for one host export OMPI_MCA_plm=isolated";
  return finding;
}

bool refuses_this_user() {
  const auto is_1 = [](const char* variable) { return absl::NullSafeStringView(std::getenv(variable)) == "1"; };
  return geteuid() == 0 && !(is_1("OMPI_ALLOW_RUN_AS_ROOT") && is_1("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"));
}

}  // namespace

void check_mpi_library(const Tell& tell) {
  const MpiLibrary library = mpi_library();
  const std::string text = fmt::format("{}, from {}", library.name, library.file);
  const int major = open_mpi_major(library.name);
  if (major == 4 || major == 5) return tell({Level::ok, text});
  tell({Level::note, text + "; Ringlet is tested with Open MPI 4 and 5",
        "try it with `mpirun -np 2 ringlet doctor`, and if that fails build with Open MPI"});
}

void check_mpirun(const Tell& tell) {
  const MpiLibrary library = mpi_library();
  const std::optional<std::string> mpirun = find_on_path("mpirun");
  if (!mpirun) {
    return tell({Level::problem, "there is no mpirun on the PATH, so only one rank can run",
                 "install it (apt-get install openmpi-bin), load your cluster's Open MPI module, or activate the conda "
                 "environment"});
  }
  const int major = open_mpi_major(library.name);
  if (major == 0) return;  // What follows has Open MPI's flags.

  const std::string version = run_program({*mpirun, "--version"}, kMpirunPatience).output;
  if (open_mpi_major(version) != major) {
    return tell({Level::problem,
                 fmt::format("{} is not of Open MPI {}, so its ranks may each train alone. It says: {}", *mpirun, major,
                             gist_of(version.substr(0, version.find('\n')))),
                 fmt::format("put the mpirun that came with {} first on the PATH, or build Ringlet again with the "
                             "other MPI",
                             library.file)});
  }
  tell(try_two_ranks(*mpirun));
  if (refuses_this_user()) {
    tell({Level::note, "you are root, whom mpirun refuses",
          "use another user, or export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"});
  }
}

void check_shared_memory(const Tell& tell) {
  constexpr uintmax_t kEnoughMib = 512;  // Docker gives 64.
  std::error_code missing;
  const uintmax_t bytes = std::filesystem::space("/dev/shm", missing).available;
  const uintmax_t mib = missing ? 0 : (bytes + (1 << 19)) >> 20;  // To the nearest.
  if (mib >= kEnoughMib) return;
  tell({Level::note, fmt::format("/dev/shm has {} MiB free, and a host's ranks, and NCCL, talk through it", mib),
        "start the container with --shm-size=1g, or make room there"});
}

}  // namespace ringlet
