#include "tools/gpusim/launcher/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>
#include <tuple>
#include <utility>
#include <vector>

#include "tools/gpusim/counts_file.h"

namespace gpusim {
namespace {

constexpr size_t kOpcodesShown = 8;
constexpr size_t kLinesShown = 5;

double percent(uint64_t part, uint64_t whole) { return 100.0 * static_cast<double>(part) / static_cast<double>(whole); }

std::vector<std::pair<std::string, uint64_t>> largest(const Tally& tally, size_t count) {
  std::vector<std::pair<std::string, uint64_t>> entries(tally.begin(), tally.end());
  std::ranges::sort(
      entries, [](const auto& a, const auto& b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
  entries.resize(std::min(count, entries.size()));
  return entries;
}

// "ld.shared.v4.f32" counts as "ld.shared", and "fma.rn.f32" as "fma".
std::string family_of(const std::string& mnemonic) {
  std::string opcode = mnemonic.substr(0, mnemonic.find('.'));
  for (const char* space : {".global", ".shared", ".local", ".param", ".const"}) {
    if ((opcode == "ld" || opcode == "st") && mnemonic.find(space) != std::string::npos) return opcode + space;
  }
  return opcode;
}

void print_lines(const Tally& tally, std::FILE* out) {
  for (const auto& [line, count] : largest(tally, kLinesShown)) fmt::print(out, "    {} at {}\n", count, line);
}

// The percentage, and what limits it.
std::pair<std::string, std::string> occupancy_in(const std::string& about) {
  return {about.substr(0, about.find(' ')), about.substr(about.find(' ') + 1)};
}

void print_kernel(const KernelCounts& kernel, std::FILE* out) {
  fmt::print(out, "  launches           {}, with {} blocks in all\n", kernel.total(kLaunches), kernel.total(kBlocks));
  for (const auto& [about, launches] : kernel.tally(kOccupancy)) {
    const auto [share, limit] = occupancy_in(about);
    fmt::print(out, "  occupancy          {}%, limited by {}\n", share, limit);
  }
  const uint64_t instructions = kernel.total(kInstructions);
  Tally families;
  for (const auto& [mnemonic, count] : kernel.tally(kInstructions)) families[family_of(mnemonic)] += count;
  fmt::print(out, "  warp instructions  {}", instructions);
  const char* separator = ": ";
  for (const auto& [family, count] : largest(families, kOpcodesShown)) {
    fmt::print(out, "{}{} {:.0f}%", std::exchange(separator, ", "), family, percent(count, instructions));
  }
  fmt::print(out, "\n");

  for (const auto& [counter, title] : {std::pair(kDivergentBranches, "divergent branches"),
                                       {kAtomicUpdates, "atomic updates"},
                                       {kLocalRequests, "local requests"}}) {
    if (kernel.total(counter) != 0) fmt::print(out, "  {:<19}{}\n", title, kernel.total(counter));
    print_lines(kernel.tally(counter), out);
  }
  if (const uint64_t requests = kernel.total(kSharedRequests); requests != 0) {
    fmt::print(out, "  shared memory      {} bank conflicts in {} requests\n", kernel.total(kBankConflicts), requests);
    print_lines(kernel.tally(kBankConflicts), out);
  }
  if (const uint64_t fetched = kernel.total(kFetchedBytes); fetched != 0) {
    fmt::print(out, "  global loads       {:.1f}% of {} fetched bytes used\n",
               percent(kernel.total(kUsedBytes), fetched), fetched);
    Tally unused;
    for (const auto& [line, count] : kernel.tally(kFetchedBytes)) {
      if (count > kernel.count(kUsedBytes, line)) unused[line] = count - kernel.count(kUsedBytes, line);
    }
    for (const auto& [line, count] : largest(unused, kLinesShown))
      fmt::print(out, "    {} unused at {}\n", count, line);
  }
}

// The labs build gpusim with nothing but nvcc and fmt, so its JSON is put together here.
using Members = std::vector<std::string>;

std::string in_quotes(std::string_view text) { return (std::ostringstream() << std::quoted(text)).str(); }
std::string member(std::string_view name, const auto& json) { return fmt::format("{}: {}", in_quotes(name), json); }
std::string object(const Members& members) { return fmt::format("{{{}}}", fmt::join(members, ", ")); }
std::string array(const Members& items) { return fmt::format("[\n{}]", fmt::join(items, ",\n")); }

std::string object_of(const Tally& tally) {
  Members members;
  for (const auto& [about, count] : tally) members.push_back(member(about, count));
  return object(members);
}

std::string kernel_as_json(const std::string& symbol, const KernelCounts& kernel) {
  constexpr std::array kByLine{kExecuted,      kDivergentBranches, kAtomicUpdates, kLocalRequests, kSharedRequests,
                               kBankConflicts, kGlobalLoads,       kFetchedBytes,  kUsedBytes};
  Members entry{member("name", in_quotes(demangled(symbol))), member("symbol", in_quotes(symbol))};
  for (const std::string_view counter : {kLaunches, kBlocks}) entry.push_back(member(counter, kernel.total(counter)));
  for (const std::string_view counter : kByLine) entry.push_back(member(counter, kernel.total(counter)));

  Members occupancies;
  for (const auto& [about, launches] : kernel.tally(kOccupancy)) {
    const auto [share, limit] = occupancy_in(about);
    occupancies.push_back(
        object({member("percent", share), member("limit", in_quotes(limit)), member(kLaunches, launches)}));
  }
  Members lines;
  for (const auto& [source, executed] : kernel.tally(kExecuted)) {
    Members line{member("source", in_quotes(source))};
    for (const std::string_view counter : kByLine) line.push_back(member(counter, kernel.count(counter, source)));
    lines.push_back(object(line));
  }
  entry.insert(entry.end(),
               {member(kOccupancy, array(occupancies)), member(kInstructions, object_of(kernel.tally(kInstructions))),
                member("lines", array(lines))});
  return object(entry);
}

}  // namespace

const Tally& KernelCounts::tally(std::string_view counter) const {
  static const Tally kNothing;
  const auto found = counters.find(counter);
  return found == counters.end() ? kNothing : found->second;
}

uint64_t KernelCounts::total(std::string_view counter) const {
  uint64_t sum = 0;
  for (const auto& [about, count] : tally(counter)) sum += count;
  return sum;
}

uint64_t KernelCounts::count(std::string_view counter, const std::string& about) const {
  return tally(counter).contains(about) ? tally(counter).at(about) : 0;
}

Report read_counts(std::istream& records) {
  Report report;
  for (std::string symbol, counter, about, count; std::getline(records, symbol, '\t') &&
                                                  std::getline(records, counter, '\t') &&
                                                  std::getline(records, about, '\t') && std::getline(records, count);) {
    Tally& tally = counter == kCalls ? report.calls : report.kernels[symbol].counters[counter];
    tally[about] += std::stoull(count);
  }
  return report;
}

void print_report(const Report& report, std::FILE* out) {
  fmt::print(out, "gpusim report: counts of PTX instructions and memory requests, not times\n");
  size_t never_launched = 0;
  for (const auto& [symbol, kernel] : report.kernels) {
    if (kernel.total(kLaunches) == 0) {
      ++never_launched;
      continue;
    }
    fmt::print(out, "{}\n", demangled(symbol));
    print_kernel(kernel, out);
  }
  fmt::print(out, "{} of {} kernels were never launched\n", never_launched, report.kernels.size());
}

std::string report_as_json(const Report& report) {
  Members kernels;
  for (const auto& [symbol, kernel] : report.kernels) kernels.push_back(kernel_as_json(symbol, kernel));
  return object({member("kernels", array(kernels)), member(kCalls, object_of(report.calls))}) + "\n";
}

}  // namespace gpusim
