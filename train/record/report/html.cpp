#include "train/record/report/html.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cmath>

#include "train/record/text.h"

namespace ringlet::html {
namespace {

std::string table_row(const Row& row, std::string_view tag) {
  std::string cells;
  for (const std::string& cell : row) cells += fmt::format("<{0}>{1}</{0}>", tag, escaped(cell));
  return "<tr>" + cells + "</tr>\n";
}

}  // namespace

std::string escaped(std::string_view text) {
  return absl::StrReplaceAll({text.data(), text.size()},
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string block(std::string_view css_class, std::string_view html) {
  return html.empty() ? "" : fmt::format("<div class=\"{}\">{}</div>\n", css_class, html);
}

std::string section(std::string_view title, std::string_view html) {
  return html.empty() ? "" : fmt::format("<section>\n<h2>{}</h2>\n{}</section>\n", escaped(title), html);
}

std::string figure(std::string_view html, std::string_view caption) {
  return html.empty() ? "" : fmt::format("<figure>{}<figcaption>{}</figcaption></figure>\n", html, escaped(caption));
}

std::string table(const Row& header, const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  std::string html = "<table class=\"list\">" + table_row(header, "th");
  for (const Row& row : rows) html += table_row(row, "td");
  return html + "</table>\n";
}

std::string definitions(const std::vector<Row>& pairs) {
  std::string html = "<dl>\n";
  for (const Row& pair : pairs) {
    html += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", escaped(pair[0]), escaped(pair[1]));
  }
  return html + "</dl>\n";
}

std::string percent(double fraction, int decimals) { return fmt::format("{:.{}f}%", 100 * fraction, decimals); }

std::string number(double value) {
  const bool whole = std::abs(value) >= 1e3 && std::abs(value) < 1e9;
  return whole ? with_commas(std::llround(value)) : fmt::format("{:.4g}", value);
}

}  // namespace ringlet::html
