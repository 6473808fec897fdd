#include "tools/gpusim/machine/counters.h"

#include <algorithm>
#include <span>

namespace gpusim {
namespace {

constexpr uint32_t kBankBytes = 4;
constexpr uint32_t kPassBytes = 128;
constexpr uint64_t kSectorBytes = 32;

// The different values of address / unit among the lanes, in rising order.
std::span<uint64_t> distinct(const Lanes<uint64_t>& addresses, Mask lanes, uint32_t unit, Lanes<uint64_t>& storage) {
  auto end = storage.begin();
  for (const int lane : each(lanes)) *end++ = addresses[lane] >> std::countr_zero(unit);
  std::sort(storage.begin(), end);
  return {storage.begin(), std::unique(storage.begin(), end)};
}

}  // namespace

void count_bank_conflicts(const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size, Counts& counts) {
  const uint32_t unit = std::max(size, kBankBytes);
  const uint32_t lanes_per_pass = kPassBytes / unit;  // Also the number of units that fit side by side.
  ++counts.shared_requests;
  for (uint32_t first = 0; first < kWarpSize; first += lanes_per_pass) {
    const Mask pass = lanes & (kAllLanes >> (kWarpSize - lanes_per_pass) << first);
    Lanes<uint64_t> storage;
    Lanes<uint8_t> wanted{};
    int passes = 1;
    for (const uint64_t word : distinct(addresses, pass, unit, storage)) {
      passes = std::max<int>(passes, ++wanted[word & (lanes_per_pass - 1)]);
    }
    counts.bank_conflicts += passes - 1;
  }
}

void count_fetched_bytes(const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size, Counts& counts) {
  Lanes<uint64_t> storage;
  ++counts.global_loads;
  uint64_t last_sector = ~uint64_t{0};
  for (const uint64_t element : distinct(addresses, lanes, size, storage)) {
    const uint64_t sector = element * size / kSectorBytes;
    counts.used_bytes += size;
    if (sector != last_sector) counts.fetched_bytes += kSectorBytes;
    last_sector = sector;
  }
}

void count_fetched_range(uint64_t address, uint64_t size, Counts& counts) {
  counts.used_bytes += size;
  counts.fetched_bytes += round_up(address + size, kSectorBytes) - address / kSectorBytes * kSectorBytes;
}

}  // namespace gpusim
