#include "io/table/decimal_marks.h"

#include <algorithm>

#include "io/cells.h"

namespace ringlet {
namespace {

// One to three digits that do not begin with 0, the mark, and three digits.
bool could_be_thousands(std::string_view number) {
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  const size_t mark = number.find_first_of(".,");
  return 1 <= mark && mark <= 3 && number.size() == mark + 4 && !number.starts_with('0') &&
         number.find_first_of("eE") == std::string_view::npos;
}

std::optional<double> parse_with_mark(std::string_view cell, char decimal) {
  const char other = decimal == '.' ? ',' : '.';
  const auto parse = [&](std::string_view text) {
    return text.find(other) == std::string_view::npos ? parse_any_number(text) : std::nullopt;
  };
  if (const std::optional<double> number = parse(cell)) return number;
  const std::string mark = thousands_mark_in(cell);
  if (mark.empty() || mark[0] == decimal) return std::nullopt;
  std::string bare(cell);
  std::erase_if(bare, [&](char c) { return mark.find(c) != std::string::npos; });
  return parse(bare);
}

}  // namespace

std::optional<double> DecimalMarks::parse(std::string_view cell, std::string_view column) {
  if (given_) return parse_with_mark(cell, static_cast<char>(*given_));
  const std::optional<double> number = parse_any_number(cell);
  const auto* at = std::ranges::find_if(cell, [](char c) { return c == '.' || c == ','; });
  if (!number || at == cell.end()) return number;
  Mark& mark = *at == '.' ? point_ : comma_;
  if (mark.is_decimal && !mark.first_doubt.empty()) return number;
  if (!could_be_thousands(cell)) {
    mark.is_decimal = true;
  } else if (mark.first_doubt.empty()) {
    mark.first_doubt =
        fmt::format("{}:{}: column {}: {}", reader_.name(), reader_.line(), in_quotes(column), in_quotes(cell));
  }
  return number;
}

void DecimalMarks::check() const {
  const bool comma_is_decimal = comma_.is_decimal && !point_.is_decimal;
  // Semicolons mostly separate the cells in those countries where the point marks thousands.
  const bool point_is_decimal = !comma_.is_used() && (point_.is_decimal || reader_.separator() != ';');
  for (const std::string& doubt :
       {comma_is_decimal ? "" : comma_.first_doubt, point_is_decimal ? "" : point_.first_doubt}) {
    if (!doubt.empty())
      throw bad_input(
          "{} could be a fraction or thousands; give --decimal comma or --decimal point, or write numbers with a "
          "decimal point and no thousands mark",
          doubt);
  }
}

}  // namespace ringlet
