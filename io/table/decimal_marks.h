#pragma once

#include <optional>
#include <string>

#include "io/data/options.h"
#include "io/table/csv_reader.h"

namespace ringlet {

// Reads the numbers of one file, taking a comma or a point as the decimal mark. "1,234" could also be a thousand and
// more, and only the file's other numbers or the user can tell.
class DecimalMarks {
 public:
  explicit DecimalMarks(const CsvReader& reader, std::optional<DecimalMark> given = {})
      : reader_(reader), given_(given) {}

  // A cell of the reader's current row.
  std::optional<double> parse(std::string_view cell, std::string_view column);

  // After the last row: refuses the file if a mark was left in doubt.
  void check() const;

 private:
  struct Mark {
    bool is_decimal = false;  // Some number has it where no thousands mark could be.
    std::string first_doubt;  // Where one has it in a place that suits both.

    bool is_used() const { return is_decimal || !first_doubt.empty(); }
  };

  const CsvReader& reader_;
  std::optional<DecimalMark> given_;
  Mark point_;
  Mark comma_;
};

}  // namespace ringlet
