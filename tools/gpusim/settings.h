// The simulated hardware, and how the launcher tells the stand-in libraries about it.
#pragma once

#include <array>
#include <string_view>

namespace gpusim {

// Environment variables, so that they reach every process of the command.
constexpr const char* kGpusVariable = "GPUSIM_GPUS";
constexpr const char* kArchVariable = "GPUSIM_ARCH";
constexpr const char* kCountsVariable = "GPUSIM_COUNTS";  // A file that each process appends its counts to.
constexpr const char* kShuffleVariable = "GPUSIM_SHUFFLE_BLOCKS";
constexpr const char* kRacesVariable = "GPUSIM_ALLOW_GLOBAL_RACES";

constexpr int kMaxGpus = 64;
constexpr int kKiB = 1024;

// What differs between architectures. The figures are those of a T4, an A100, an L4 and an H100.
struct Architecture {
  std::string_view name;
  int version;  // 10 * major + minor.
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int shared_per_multiprocessor;
  int shared_per_block_opt_in;
  int l2_mib;
  int memory_gib;

  constexpr bool has_clusters() const { return version >= 90; }
  constexpr int reserved_shared() const { return shared_per_multiprocessor - shared_per_block_opt_in; }
};

constexpr std::array<Architecture, 4> kArchitectures{{
    {"sm_75", 75, 40, 1024, 16, 64 * kKiB, 64 * kKiB, 4, 16},
    {"sm_80", 80, 108, 2048, 32, 164 * kKiB, 163 * kKiB, 40, 40},
    {"sm_89", 89, 58, 1536, 24, 100 * kKiB, 99 * kKiB, 48, 24},
    {"sm_90a", 90, 132, 2048, 32, 228 * kKiB, 227 * kKiB, 50, 80},
}};
constexpr std::string_view kDefaultArchitecture = "sm_80";

}  // namespace gpusim
