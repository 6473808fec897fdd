#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/table/csv_reader.h"

namespace ringlet {

// The names of a table's columns. One is found by its exact spelling, or else by its name_key().
class Header {
 public:
  explicit Header(const CsvReader& reader);  // From its current row.

  const std::vector<std::string>& names() const { return names_; }

  std::optional<int64_t> find(std::string_view name) const;
  // The same, or an error that lists the columns. `wanted_by` ends the sentence, as in "for --target".
  int64_t require(std::string_view name, std::string_view wanted_by) const;

  Error error(std::string_view problem) const { return bad_input("{}: {}", where_, problem); }

 private:
  std::string where_;
  std::vector<std::string> names_;
  std::multimap<std::string, int64_t> places_;  // By key.
};

}  // namespace ringlet
