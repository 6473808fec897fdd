// The pieces that the report is made of. An argument named `html` is markup; all others are text, and are escaped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringlet::html {

using Row = std::vector<std::string>;

std::string escaped(std::string_view text);  // Fit for an element's content or a quoted attribute.

// These give nothing for empty content, so that what a run lacks leaves no heading behind.
std::string block(std::string_view css_class, std::string_view html);
std::string section(std::string_view title, std::string_view html);
std::string figure(std::string_view html, std::string_view caption);
std::string table(const Row& header, const std::vector<Row>& rows);

std::string definitions(const std::vector<Row>& pairs);

std::string percent(double fraction, int decimals = 1);
std::string number(double value);  // About four digits, with commas: "0.02931", "86,332".

}  // namespace ringlet::html
