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
  // The column of images' labels: the one that was `asked` for, or if that is empty, one with a usual name.
  std::optional<int64_t> find_labels(const std::string& asked) const;

  bool counts_up() const;  // Whether its numbers are 0, 1, 2, ..., as pandas names the columns that have no names.

  // Moves the reader on, and past this header where it comes again, as in files that were joined. False at the end.
  bool next_row(CsvReader& reader) const;

  Error error(std::string_view problem) const;

 private:
  std::string where_;
  std::vector<std::string> names_;
  int64_t numbers_ = 0;                         // Names that are numbers.
  std::multimap<std::string, int64_t> places_;  // By key.
};

}  // namespace ringlet
