#include "io/table/header.h"

#include "io/table/cells.h"

namespace ringlet {

Header::Header(const CsvReader& reader)
    : where_(fmt::format("{}:{}", reader.name(), reader.line())), names_(reader.cells().begin(), reader.cells().end()) {
  for (int64_t place = 0; place < std::ssize(names_); ++place) places_.emplace(name_key(names_[place]), place);
}

std::optional<int64_t> Header::find(std::string_view name) const {
  std::vector<int64_t> exact;
  std::vector<int64_t> alike;
  for (auto [entry, end] = places_.equal_range(name_key(name)); entry != end; ++entry)
    (names_[entry->second] == name ? exact : alike).push_back(entry->second);
  const std::vector<int64_t>& found = exact.empty() ? alike : exact;
  if (found.empty()) return std::nullopt;
  if (found.size() > 1)
    throw error(
        fmt::format("columns {} and {} are both named {}; rename one", found[0] + 1, found[1] + 1, in_quotes(name)));
  return found[0];
}

int64_t Header::require(std::string_view name, std::string_view wanted_by) const {
  if (const std::optional<int64_t> place = find(name)) return *place;
  throw error(fmt::format("no column {} {}; the columns are {}", in_quotes(name), wanted_by, in_quotes(names_)));
}

}  // namespace ringlet
