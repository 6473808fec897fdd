// gpusim: starts a command so that its CUDA programs load the simulator in place of NVIDIA's libraries.
#include <fmt/format.h>
#include <getopt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "tools/gpusim/launcher/report.h"
#include "tools/gpusim/settings.h"

namespace gpusim {
namespace {

namespace fs = std::filesystem;

constexpr int kUsageStatus = 2;
constexpr int kCannotRunStatus = 127;  // As in a shell.
constexpr int kSignalStatus = 128;

constexpr const char* kHelp = R"(Usage: gpusim [FLAGS] -- COMMAND [ARGUMENTS]

Runs CUDA programs on the CPU by interpreting their PTX, and checks them for mistakes.

Flags:
  --gpus N                    The number of simulated GPUs. Default: 1
  --arch NAME                 Their architecture: sm_75, sm_80, sm_89 or sm_90a. Default: sm_80
  --shuffle-blocks            Run each launch's blocks in another order, as a GPU may
  --allow-global-races        For a kernel whose races in global memory are meant
  --report                    Print each kernel's launches, instructions and memory requests
  --report-json FILE          Write those counts for every kernel, launched or not
  -h,--help                   Print this help

Example:
  nvcc -arch=sm_80 -cudart shared --no-compress -lineinfo saxpy.cu -o saxpy
  gpusim --report -- ./saxpy
  gpusim --gpus 3 -- mpirun -np 3 build/train_mnist --device cuda --max-steps 3

The exit status is the command's. A program that fails a check ends with status 70.
)";

struct Options {
  int gpus = 1;
  std::string arch{kDefaultArchitecture};
  bool shuffle_blocks = false;
  bool allow_global_races = false;
  bool report = false;
  std::string report_json;
  std::vector<std::string> command;
};

[[noreturn]] void wrong_usage(std::string_view problem) {
  fmt::print(stderr, "gpusim: {}\n", problem);
  std::exit(kUsageStatus);
}

// getopt sees only what comes before "--", so the command's words reach it untouched.
Options parse_options(int argc, char** argv) {
  constexpr std::array<option, 8> kFlags{{{"gpus", required_argument, nullptr, 'g'},
                                          {"arch", required_argument, nullptr, 'a'},
                                          {"shuffle-blocks", no_argument, nullptr, 's'},
                                          {"allow-global-races", no_argument, nullptr, 'x'},
                                          {"report", no_argument, nullptr, 'r'},
                                          {"report-json", required_argument, nullptr, 'j'},
                                          {"help", no_argument, nullptr, 'h'}}};
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  const auto own = static_cast<int>(dashes - argv);
  Options options{.command = {dashes == end ? end : dashes + 1, end}};
  for (int flag = 0; (flag = getopt_long(own, argv, "h", kFlags.data(), nullptr)) != -1;) {
    const std::string_view value = optarg == nullptr ? "" : optarg;
    switch (flag) {
      case 'g':
        if (const auto read = std::from_chars(value.begin(), value.end(), options.gpus);
            read.ec != std::errc() || read.ptr != value.end() || options.gpus < 1 || options.gpus > kMaxGpus) {
          wrong_usage(fmt::format("--gpus takes a number from 1 to {}, not {}", kMaxGpus, value));
        }
        break;
      case 'a': options.arch = value; break;
      case 's': options.shuffle_blocks = true; break;
      case 'x': options.allow_global_races = true; break;
      case 'r': options.report = true; break;
      case 'j': options.report_json = value; break;
      case 'h': std::fputs(kHelp, stdout); std::exit(0);
      default: wrong_usage("see --help");
    }
  }
  if (std::ranges::count(kArchitectures, options.arch, &Architecture::name) == 0) {
    wrong_usage(fmt::format("there is no architecture {}; see --help", options.arch));
  }
  if (optind < own || options.command.empty()) wrong_usage("give the command after --; see --help");
  return options;
}

void point_at_simulator(const Options& options) {
  const fs::path libraries = fs::read_symlink("/proc/self/exe").parent_path() / GPUSIM_LIBRARY_FOLDER;
  if (!fs::exists(libraries / GPUSIM_RUNTIME)) {
    throw std::runtime_error(fmt::format("{} is missing; keep that folder beside gpusim", libraries.string()));
  }
  const char* earlier = std::getenv("LD_LIBRARY_PATH");
  const bool has_earlier = earlier != nullptr && *earlier != '\0';
  setenv("LD_LIBRARY_PATH", (has_earlier ? libraries.string() + ":" + earlier : libraries.string()).c_str(), 1);
  setenv(kGpusVariable, std::to_string(options.gpus).c_str(), 1);
  setenv(kArchVariable, options.arch.c_str(), 1);
  if (options.shuffle_blocks) setenv(kShuffleVariable, "1", 1);
  if (options.allow_global_races) setenv(kRacesVariable, "1", 1);
}

[[noreturn]] void become(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  fmt::print(stderr, "gpusim: cannot run {}: {}\n", command[0], std::strerror(errno));
  std::_Exit(kCannotRunStatus);
}

int run_as_child(const std::vector<std::string>& command) {
  static pid_t child = 0;
  child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start the command");
  if (child == 0) become(command);
  std::signal(SIGINT, SIG_IGN);  // The terminal sends it to the command as well.
  for (const int signal : {SIGTERM, SIGHUP, SIGUSR1, SIGUSR2})
    std::signal(signal, [](int number) { kill(child, number); });
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatus + WTERMSIG(status);
}

int run_and_report(const Options& options) {
  std::ofstream json;
  if (!options.report_json.empty()) json.open(options.report_json);
  if (!json) throw std::system_error(errno, std::generic_category(), "cannot write " + options.report_json);

  std::string counts = fs::absolute(fs::temp_directory_path() / "gpusim-counts-XXXXXX");
  const int descriptor = mkstemp(counts.data());
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot create " + counts);
  close(descriptor);
  setenv(kCountsVariable, counts.c_str(), 1);
  const int status = run_as_child(options.command);
  std::ifstream records(counts);
  fs::remove(counts);

  const Report report = read_counts(records);
  if (options.report) print_report(report, stderr);
  if (json.is_open() && !(json << report_as_json(report)).flush())
    throw std::runtime_error("cannot write " + options.report_json);
  return status;
}

int run(int argc, char** argv) {
  const Options options = parse_options(argc, argv);
  point_at_simulator(options);
  if (!options.report && options.report_json.empty()) become(options.command);
  return run_and_report(options);
}

}  // namespace
}  // namespace gpusim

int main(int argc, char** argv) {
  try {
    return gpusim::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpusim: %s\n", error.what());
    return 1;
  }
}
