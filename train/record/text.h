// Numbers and paragraphs, for people to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ringlet {

std::string with_commas(int64_t number);                     // "60,000"
std::string counted(int64_t count, std::string_view thing);  // "1 rank", "1,000 steps"

// `lead`, and then the text in a column that starts at `indent`, broken between words to fit a wide terminal.
std::string hanging_paragraph(std::string_view lead, size_t indent, const std::string& text);

}  // namespace ringlet
