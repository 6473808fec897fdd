// How the processes of a run hand their counts to the launcher. Each appends lines to one file: the kernel's symbol,
// the counter, the instruction or source line that it is about, and the count, with tabs between them.
#pragma once

#include <cxxabi.h>
#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>

namespace gpusim {

constexpr std::string_view kCalls = "calls";  // Of no kernel, and about a function of the runtime.
constexpr std::string_view kLaunches = "launches";
constexpr std::string_view kBlocks = "blocks";
constexpr std::string_view kOccupancy = "occupancy";        // Launches, about "PERCENT WHAT_LIMITS_IT".
constexpr std::string_view kInstructions = "instructions";  // About a mnemonic.

// About a source line.
constexpr std::string_view kExecuted = "warp_instructions";
constexpr std::string_view kDivergentBranches = "divergent_branches";
constexpr std::string_view kAtomicUpdates = "atomic_updates";
constexpr std::string_view kLocalRequests = "local_requests";
constexpr std::string_view kSharedRequests = "shared_requests";
constexpr std::string_view kBankConflicts = "bank_conflicts";
constexpr std::string_view kGlobalLoads = "global_loads";
constexpr std::string_view kFetchedBytes = "fetched_bytes";
constexpr std::string_view kUsedBytes = "used_bytes";

inline std::string count_record(std::string_view symbol, std::string_view counter, std::string_view about,
                                uint64_t count) {
  return fmt::format("{}\t{}\t{}\t{}\n", symbol, counter, about, count);
}

inline std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                         std::free);
  return name ? name.get() : symbol;
}

}  // namespace gpusim
