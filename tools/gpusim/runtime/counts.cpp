#include "tools/gpusim/runtime/counts.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "tools/gpusim/counts_file.h"

namespace gpusim {

std::string count_records(std::string_view symbol, const Kernel& kernel) {
  std::map<std::pair<std::string_view, std::string>, uint64_t> sums{{{kLaunches, ""}, kernel.launches},
                                                                    {{kBlocks, ""}, kernel.blocks}};
  for (const auto& [about, launches] : kernel.occupancies) sums[{kOccupancy, about}] = launches;
  for (const Details& details : kernel.details) {
    const Counts& counts = details.counts;
    if (details.is_helper || counts.executed == 0) continue;
    sums[{kInstructions, std::string(details.statement->mnemonic)}] += counts.executed;
    const std::string line = kernel.program.describe(details.statement->location);
    for (const auto& [counter, count] : {std::pair(kExecuted, counts.executed),
                                         {kDivergentBranches, counts.divergent_branches},
                                         {kAtomicUpdates, counts.atomic_updates},
                                         {kLocalRequests, counts.local_requests},
                                         {kSharedRequests, counts.shared_requests},
                                         {kBankConflicts, counts.bank_conflicts},
                                         {kGlobalLoads, counts.global_loads},
                                         {kFetchedBytes, counts.fetched_bytes},
                                         {kUsedBytes, counts.used_bytes}}) {
      if (count != 0) sums[{counter, line}] += count;
    }
  }
  std::string records;
  for (const auto& [key, count] : sums) records += count_record(symbol, key.first, key.second, count);
  return records;
}

void add_counts(const Kernel& kernel, Totals& totals) {
  totals.launches += kernel.launches;
  for (const Details& details : kernel.details) {
    if (details.is_helper) continue;
    totals.instructions += details.counts.executed;
    totals.fetched_bytes += details.counts.fetched_bytes;
  }
}

// One appending write, so that the lines of different processes do not mix.
void append_counts(const char* file, std::string_view records) {
  const int descriptor = open(file, O_WRONLY | O_APPEND);
  if (descriptor < 0 || write(descriptor, records.data(), records.size()) != std::ssize(records)) {
    fail("cannot write the counts to {}: {}", file, std::strerror(errno));
  }
  close(descriptor);
}

}  // namespace gpusim
