#include "train/record/text.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <utility>

namespace ringlet {

std::string with_commas(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(int64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", with_commas(count), thing, count == 1 ? "" : "s");
}

std::string hanging_paragraph(std::string_view lead, size_t indent, const std::string& text) {
  constexpr size_t kLineWidth = 100;
  std::string paragraph;
  std::string line(lead);
  const auto end_line = [&] { paragraph += std::exchange(line, "") + "\n"; };

  if (!line.empty() && line.size() + 2 > indent) end_line();
  for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
    if (line.size() > indent && line.size() + 1 + word.size() > kLineWidth) end_line();
    line.resize(line.size() > indent ? line.size() + 1 : indent, ' ');
    line += std::string(word);
  }
  end_line();
  return paragraph;
}

}  // namespace ringlet
