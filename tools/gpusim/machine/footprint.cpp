#include "tools/gpusim/machine/footprint.h"

#include <algorithm>
#include <bit>

namespace gpusim {

void Footprint::add(uint64_t address, uint64_t size, bool writes) {
  for (const uint64_t end = address + size; address < end;) {
    const uint64_t number = address / kPageBytes;
    Page*& page = recent_[number % recent_.size()];
    if (page == nullptr || page->number != number) page = &pages_.try_emplace(number, Page{number}).first->second;
    const uint64_t count = std::min(end - address, 64 - address % 64);
    (writes ? page->written : page->read)[address % kPageBytes / 64] |= ~uint64_t{0} >> (64 - count) << address % 64;
    address += count;
  }
}

std::optional<Footprint::Clash> Footprint::clash_with(const Footprint& other) const {
  for (const auto& [number, mine] : pages_) {
    const auto found = other.pages_.find(number);
    if (found == other.pages_.end()) continue;
    const Page& theirs = found->second;
    for (size_t i = 0; i < mine.read.size(); ++i) {
      const uint64_t both =
          (mine.written[i] & (theirs.read[i] | theirs.written[i])) | (mine.read[i] & theirs.written[i]);
      if (both == 0) continue;
      const int byte = std::countr_zero(both);
      return Clash{number * kPageBytes + 64 * i + byte, (mine.written[i] >> byte & 1) != 0,
                   (theirs.written[i] >> byte & 1) != 0};
    }
  }
  return std::nullopt;
}

}  // namespace gpusim
