// What the text of one cell means.
#pragma once

#include <absl/strings/ascii.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringlet {

// Of spaces and tabs only: a line break in quotes is part of its cell.
inline std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// A number within the range of a float, with a point as its decimal mark.
std::optional<double> parse_number(std::string_view cell);
// The same with a point or a comma. DecimalMarks says whether that can be trusted.
std::optional<double> parse_any_number(std::string_view cell);
// What stands between the groups of digits in "2 258" or "1.234.567,89"; empty if the cell is no such number.
std::string thousands_mark_in(std::string_view cell);

bool is_missing(std::string_view cell);         // Empty, or "NA" and its like.
bool is_missing_number(std::string_view cell);  // Also "None" and "-", which in a column of text are values.

// A column's name without what differs between spellings of it: "Trip Duration" and "trip_duration" have one key.
std::string name_key(std::string_view name);
// A level or a class's name without letter case, spaces and a closing full stop.
std::string spelling_key(std::string_view name);
constexpr size_t kLongestCode = 2;  // Keys up to this long are codes, among which "a" and "A" may well differ.
// "myTrain-01 (2).csv" has "my", "train", "01", "(", "2", ")" and "csv".
std::vector<std::string> words_in(std::string_view name);
// Whether a header cell is what pandas or R write above their row numbers.
bool is_unnamed(std::string_view name);

std::string csv_quoted(std::string_view cell);

// For messages: in quotes, cut short if long, and with nothing that a terminal would obey.
std::string in_quotes(std::string_view cell);
std::string in_quotes(std::span<const std::string> cells);
std::string first_few(std::span<const std::string> names, size_t most = 10);  // "a, b, ..."

}  // namespace ringlet
