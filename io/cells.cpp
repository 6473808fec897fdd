#include "io/cells.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <regex>

#include "io/unicode.h"

namespace ringlet {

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

std::string thousands_mark_in(std::string_view cell) {
  constexpr size_t kLongest = 40;  // std::regex recurses on every character.
  static const std::regex kPattern("[-+]?\\d{1,3}([,.' ]|\u00A0|\u202F)\\d{3}(\\1\\d{3})*((?!\\1)[.,]\\d+)?");
  std::match_results<std::string_view::iterator> parts;
  return cell.size() <= kLongest && std::regex_match(cell.begin(), cell.end(), parts, kPattern) ? parts.str(1) : "";
}

bool is_missing(std::string_view cell) {
  constexpr auto kSpellings = std::to_array<absl::string_view>({"", "na", "n/a", "nan", "null", "#n/a", "<na>", "?"});
  return std::ranges::any_of(kSpellings, [&](absl::string_view spelling) {
    return cell.size() == spelling.size() && absl::EqualsIgnoreCase({cell.data(), cell.size()}, spelling);
  });
}

bool is_missing_number(std::string_view cell) {
  return is_missing(cell) || cell == "-" || absl::EqualsIgnoreCase({cell.data(), cell.size()}, "none");
}

std::string name_key(std::string_view name) {
  const bool is_ascii = std::ranges::all_of(name, absl::ascii_isascii);
  std::string key = is_ascii ? absl::AsciiStrToLower({name.data(), name.size()}) : folded(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key;
}

std::string spelling_key(std::string_view name) {
  std::string key = folded(name);
  std::erase_if(key, [](uint8_t c) { return c <= ' '; });
  if (key.ends_with('.')) key.pop_back();
  return key;
}

std::vector<std::string> words_in(std::string_view name) {
  enum class Kind { gap, letter, digit, other };
  const auto kind_of = [](char c) {
    const bool is_other = static_cast<uint8_t>(c) >= 0x80 || c == '(' || c == ')';
    return absl::ascii_isalpha(c)   ? Kind::letter
           : absl::ascii_isdigit(c) ? Kind::digit
           : is_other               ? Kind::other
                                    : Kind::gap;
  };
  std::vector<std::string> words;
  char before = ' ';
  for (const char c : name) {
    const bool is_hump = absl::ascii_islower(before) && absl::ascii_isupper(c);
    if (kind_of(c) != Kind::gap && (kind_of(c) != kind_of(before) || is_hump)) words.emplace_back();
    if (kind_of(c) != Kind::gap) words.back() += absl::ascii_tolower(c);
    before = c;
  }
  return words;
}

bool is_unnamed(std::string_view name) { return name.empty() || name_key(name).starts_with("unnamed:"); }

std::string csv_quoted(std::string_view cell) {
  std::string quoted{'"'};
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string in_quotes(std::string_view cell) {
  constexpr size_t kMostShown = 60;
  std::string shown = "\"";
  for (const unsigned char c : cell) {
    const bool continues_a_character = (c & 0xC0) == 0x80;
    if (shown.size() > kMostShown + (continues_a_character ? 3 : 0)) return shown + "...\"";
    shown += absl::ascii_iscntrl(c) ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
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

std::string first_few(std::span<const std::string> names, size_t most) {
  return absl::StrJoin(names.first(std::min(most, names.size())), ", ") + (names.size() > most ? ", ..." : "");
}

}  // namespace ringlet
