// Sums the counts of all processes of a run, and shows them to people and to scripts.
#pragma once

#include <cstdint>
#include <cstdio>
#include <istream>
#include <map>
#include <string>

namespace gpusim {

// By what is counted: an instruction, a source line, or "" for the launches.
using Tally = std::map<std::string, uint64_t>;

struct KernelCounts {
  std::map<std::string, Tally, std::less<>> counters;

  const Tally& tally(std::string_view counter) const;
  uint64_t total(std::string_view counter) const;
  uint64_t count(std::string_view counter, const std::string& about) const;
};

struct Report {
  std::map<std::string, KernelCounts> kernels;  // By symbol.
  Tally calls;                                  // By function of the runtime.
};

Report read_counts(std::istream& records);
void print_report(const Report& report, std::FILE* out);
std::string report_as_json(const Report& report);

}  // namespace gpusim
