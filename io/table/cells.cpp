#include "io/table/cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace ringlet {
namespace {

char lower_letter(char c) { return 'A' <= c && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const auto [stop, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  const bool is_number = problem == std::errc() && stop == cell.data() + cell.size();
  if (is_number && std::abs(value) <= std::numeric_limits<float>::max()) return value;
  return std::nullopt;
}

std::optional<double> parse_any_number(std::string_view cell) {
  const size_t comma = cell.find(',');
  if (comma == std::string_view::npos) return parse_number(cell);
  std::string with_point(cell);
  with_point[comma] = '.';
  return parse_number(with_point);
}

bool is_missing(std::string_view cell) {
  constexpr auto kSpellings = std::to_array<std::string_view>({"", "na", "n/a", "nan", "null", "#n/a", "<na>", "?"});
  return std::ranges::any_of(kSpellings, [&](std::string_view spelling) { return equal_but_for_case(cell, spelling); });
}

bool is_missing_number(std::string_view cell) {
  return is_missing(cell) || cell == "-" || equal_but_for_case(cell, "none");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), lower_letter);
  return lower;
}

bool equal_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower_letter, lower_letter);
}

std::string name_key(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key;
}

bool is_unnamed(std::string_view name) { return name.empty() || name_key(name).starts_with("unnamed:"); }

std::string in_quotes(std::string_view cell) {
  constexpr size_t kMostShown = 60;
  std::string shown = "\"";
  for (const unsigned char c : cell) {
    const bool continues_a_character = (c & 0xC0) == 0x80;
    if (shown.size() > kMostShown + (continues_a_character ? 3 : 0)) return shown + "...\"";
    shown += c < ' ' || c == 0x7F ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  return shown + '"';
}

std::string in_quotes(std::span<const std::string> cells) {
  constexpr size_t kMostShown = 30;
  std::string list;
  for (size_t i = 0; i < std::min(cells.size(), kMostShown); ++i)
    list += fmt::format("{}{}", i > 0 ? ", " : "", in_quotes(cells[i]));
  if (cells.size() > kMostShown) list += fmt::format(" and {} more", cells.size() - kMostShown);
  return list;
}

}  // namespace ringlet
