#include "app/doctor/system.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>
#include <thread>

#include "engine/errors.h"

namespace ringlet {
namespace {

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

}  // namespace

std::string first_line_of(const std::filesystem::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

std::optional<std::string> find_on_path(const std::string& program) {
  for (const absl::string_view folder : absl::StrSplit(absl::NullSafeStringView(std::getenv("PATH")), ':')) {
    std::filesystem::path file = std::filesystem::path(std::string(folder)) / program;
    if (access(file.c_str(), X_OK) == 0 && !std::filesystem::is_directory(file)) return file;
  }
  return std::nullopt;
}

// The output goes to a file, since a pipe would have to be read while waiting.
Ran run_program(std::vector<std::string> command, std::chrono::seconds patience) {
  constexpr auto kGrace = std::chrono::seconds(3);  // mpirun takes two to end its ranks.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file) throw failure("cannot create a temporary file: {}", std::strerror(errno));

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

}  // namespace ringlet
