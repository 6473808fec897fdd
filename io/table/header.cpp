#include "io/table/header.h"

#include <algorithm>

#include "io/cells.h"

namespace ringlet {

Header::Header(const CsvReader& reader)
    : where_(fmt::format("{}:{}", reader.name(), reader.line())), names_(reader.cells().begin(), reader.cells().end()) {
  for (int64_t place = 0; place < std::ssize(names_); ++place) places_.emplace(name_key(names_[place]), place);
  numbers_ = std::ranges::count_if(names_, [](const std::string& name) { return parse_any_number(name).has_value(); });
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

std::optional<int64_t> Header::find_labels(const std::string& asked) const {
  if (!asked.empty()) return find(asked);
  for (const char* name : {"label", "labels", "class", "digit", "target", "category", "y", "classid"}) {
    if (const std::optional<int64_t> place = find(name)) return place;
  }
  return std::nullopt;
}

bool Header::counts_up() const {
  std::optional<int64_t> next;
  for (const std::string& name : names_) {
    if (!parse_any_number(name)) continue;
    if (!next) next = name == "1" ? 1 : 0;
    if (name != std::to_string((*next)++)) return false;
  }
  return numbers_ > 1;
}

bool Header::next_row(CsvReader& reader) const {
  const auto key_of = [](std::string_view cell) {
    std::string key = name_key(cell);
    std::erase(key, '"');  // A byte-order mark, which the key drops, makes a quote after it part of the cell.
    return key;
  };
  while (reader.next()) {
    const auto cells = reader.cells();
    const auto is_a_name = [&](std::string_view cell) { return places_.contains(key_of(cell)); };
    if (numbers_ == std::ssize(names_) || cells.size() < 2 || !std::ranges::all_of(cells, is_a_name)) return true;
    if (std::ranges::equal(cells, names_, {}, key_of, key_of)) continue;
    if (!std::ranges::is_permutation(cells, names_, {}, key_of, key_of)) return true;
    throw reader.error("a second header, with the columns in another order; keep the two parts in separate files");
  }
  return false;
}

Error Header::error(std::string_view problem) const {
  const bool like_data = 2 * numbers_ > std::ssize(names_) && !counts_up();
  return bad_input("{}: {}{}", where_, problem,
                   like_data ? " (this row looks like data, and a table needs a header)" : "");
}

}  // namespace ringlet
