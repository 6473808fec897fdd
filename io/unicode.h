#pragma once

#include <string>
#include <string_view>

namespace ringlet {

// Whether a name or a level can be saved with a model.
bool is_utf8(std::string_view text);

// In Unicode's form NFC, where "é" is one character and not, as on macOS, two. What is not UTF-8 stays as it is.
std::string composed(std::string_view text);

// The same in one letter case, with no-break spaces as plain ones and without invisible characters: for comparing.
std::string folded(std::string_view text);

}  // namespace ringlet
