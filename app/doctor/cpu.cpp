// The processor, and how much of it this process may use.
#include <fmt/format.h>
#include <unistd.h>

#include <optional>
#include <set>

#include "app/doctor/checks.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

constexpr int kUsualRanks = 8;  // Those of tools/run.sh, and of the manual's commands.

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "a processor with no name";
}

// mpirun has a slot for each core, not for each of a core's hardware threads.
int count_cores(int cpus) {
  std::set<std::string> cores;
  for (int cpu = 0; cpu < cpus; ++cpu)
    cores.insert(first_line_of(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)));
  cores.erase("");
  return cores.empty() ? cpus : static_cast<int>(cores.size());
}

// A container's limit, as `docker run --cpus` sets it: it shows every CPU, and is paused once it has used its share.
std::optional<double> cpu_quota() {
  double allowed = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> allowed >> period) return allowed / period;
  return std::nullopt;
}

}  // namespace

void check_cpu(const Tell& tell) {
  const auto cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  const double gib = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / (1 << 30);
  tell({Level::ok, fmt::format("{}: {} on {}, {:.1f} GiB of memory", processor_name(), counted(cpus, "CPU"),
                               counted(count_cores(cpus), "core"), gib)});

  const std::string kernels = make_cpu_backend(1)->description();
  if (kernels.find("AVX") != std::string::npos || kernels.find("NEON") != std::string::npos) {
    tell({Level::ok, "the kernels are those for " + kernels});
  } else {
    tell({Level::note, fmt::format("there is no AVX2, so the kernels are the slow ones for {}", kernels),
          "in a virtual machine, pass the host's processor through, as with QEMU's -cpu host; else use a newer one"});
  }
}

void check_cpu_share(const Tell& tell) {
  const auto cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  if (const int slots = count_cores(cpus); slots < kUsualRanks) {
    tell({Level::note, fmt::format("mpirun has {} here, so it refuses -np {}", counted(slots, "slot"), kUsualRanks),
          "give it --oversubscribe --bind-to none"});
  }
  const Placement alone = place_alone(DeviceChoice::cpu, 0);
  if (alone.cpus < cpus) {
    tell({Level::note, fmt::format("this process is bound to {} of the {} CPUs", alone.cpus, cpus),
          "ask the job system for more, as with --cpus-per-task; or leave out taskset"});
  }
  if (alone.threads < alone.cpus) {
    tell({Level::note, fmt::format("OMP_NUM_THREADS holds Ringlet to {}", counted(alone.threads, "thread")),
          "unset it, or train with --threads"});
  }
  if (const std::optional<double> quota = cpu_quota(); quota && *quota < alone.threads) {
    tell({Level::note,
          fmt::format("the container has the time of {:.3g} CPUs, so {} will stall each other", *quota,
                      counted(alone.threads, "thread")),
          fmt::format("train on one rank with --threads {}", std::max(1, static_cast<int>(*quota)))});
  }
}

}  // namespace ringlet
