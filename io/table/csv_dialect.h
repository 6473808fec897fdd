#pragma once

#include <cstdint>
#include <string_view>

namespace ringlet {

constexpr int64_t kDialectRows = 50;  // So many are looked at.

// What a CSV file does not say of itself.
struct CsvDialect {
  char separator = ',';
  int64_t title_rows = 0;  // Above the header, not counting empty ones.
};

// From the start of the text, which may end anywhere. Only a file may have a title, or spaces between its cells.
CsvDialect find_dialect(std::string_view head, bool is_file);

}  // namespace ringlet
