#include "tools/gpusim/launcher/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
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

void print_kernel(const KernelCounts& kernel, std::FILE* out) {
  fmt::print(out, "  launches           {}\n", kernel.total(kLaunches));
  const uint64_t instructions = kernel.total(kInstructions);
  Tally families;
  for (const auto& [mnemonic, count] : kernel.tally(kInstructions)) families[family_of(mnemonic)] += count;
  fmt::print(out, "  warp instructions  {}", instructions);
  const char* separator = ": ";
  for (const auto& [family, count] : largest(families, kOpcodesShown)) {
    fmt::print(out, "{}{} {:.0f}%", std::exchange(separator, ", "), family, percent(count, instructions));
  }
  fmt::print(out, "\n");

  if (const uint64_t requests = kernel.total(kSharedRequests); requests != 0) {
    fmt::print(out, "  shared memory      {} bank conflicts in {} requests\n", kernel.total(kBankConflicts), requests);
    for (const auto& [line, count] : largest(kernel.tally(kBankConflicts), kLinesShown)) {
      fmt::print(out, "    {} at {}\n", count, line);
    }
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
  using Json = nlohmann::ordered_json;
  Json kernels = Json::array();
  for (const auto& [symbol, kernel] : report.kernels) {
    Json entry{{"name", demangled(symbol)}, {"symbol", symbol}, {kLaunches, kernel.total(kLaunches)}};
    std::set<std::string> sources;
    constexpr std::array kByLine{kSharedRequests, kBankConflicts, kFetchedBytes, kUsedBytes};
    for (const std::string_view counter : kByLine) {
      entry[std::string(counter)] = kernel.total(counter);
      for (const auto& [source, count] : kernel.tally(counter)) sources.insert(source);
    }
    entry[std::string(kInstructions)] = kernel.tally(kInstructions);
    entry["lines"] = Json::array();
    for (const std::string& source : sources) {
      Json line{{"source", source}};
      for (const std::string_view counter : kByLine) line[std::string(counter)] = kernel.count(counter, source);
      entry["lines"].push_back(line);
    }
    kernels.push_back(entry);
  }
  return Json{{"kernels", kernels}, {kCalls, report.calls}}.dump(2) + "\n";
}

}  // namespace gpusim
