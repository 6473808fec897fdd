#include "io/table/decimal_marks.h"

#include "io/table/cells.h"

namespace ringlet {
namespace {

// One to three digits that do not begin with 0, the mark, and three digits.
bool could_be_thousands(std::string_view number) {
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  const size_t mark = number.find_first_of(".,");
  return 1 <= mark && mark <= 3 && number.size() == mark + 4 && !number.starts_with('0') &&
         number.find_first_of("eE") == std::string_view::npos;
}

}  // namespace

std::optional<double> DecimalMarks::parse(std::string_view cell, std::string_view column) {
  const std::optional<double> number = parse_any_number(cell);
  const size_t at = cell.find_first_of(".,");
  if (!number || at == std::string_view::npos) return number;
  Mark& mark = cell[at] == '.' ? point_ : comma_;
  if (!could_be_thousands(cell)) {
    mark.is_decimal = true;
  } else if (mark.first_doubt.empty()) {
    mark.first_doubt =
        fmt::format("{}:{}: column {}: {}", reader_.name(), reader_.line(), in_quotes(column), in_quotes(cell));
  }
  return number;
}

void DecimalMarks::check() const {
  // Semicolons separate the cells in just those countries where the comma is the decimal mark.
  const bool comma_is_decimal = !point_.is_decimal && (comma_.is_decimal || reader_.separator() == ';');
  const bool point_is_decimal = !comma_.is_used() && (point_.is_decimal || reader_.separator() != ';');
  for (const std::string& doubt :
       {comma_is_decimal ? "" : comma_.first_doubt, point_is_decimal ? "" : point_.first_doubt}) {
    if (!doubt.empty())
      throw bad_input("{} could be a fraction or thousands; write numbers with a decimal point and no thousands mark",
                      doubt);
  }
}

}  // namespace ringlet
