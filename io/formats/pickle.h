// Picks the data out of a Python pickle. A pickle is a program, and none of it is run: its opcodes are only stepped
// over, and the numbers and strings that they carry are kept.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "kernels/geometry.h"

namespace ringlet {

struct Pickle {
  // Each list of strings or whole numbers, as text, under the string before it: in a dict, its key.
  std::map<std::string, std::vector<std::string>> lists;
  Span longest_bytes;  // Where in the file the longest string of bytes is: the elements of a NumPy array.
};

// Of the binary protocols, 2 to 5.
Pickle scan_pickle(const std::filesystem::path& path);

}  // namespace ringlet
