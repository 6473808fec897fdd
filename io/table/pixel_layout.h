#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/data/options.h"

namespace ringlet {

// The end of a message about a file that may not have been meant as images.
constexpr const char* kIfItIsATable = "; if it is a table, use --model linear or mlp with --target COLUMN";

// Which columns of a CSV file hold an image, and which its label.
struct PixelLayout {
  bool has_header = false;
  std::vector<std::string> names;  // What errors call each column: its name in quotes, or its number.
  std::optional<int64_t> label;
  std::vector<int64_t> pixels;  // In the order of height, width and channel.
  Extent size;
  int64_t channels = 0;
  std::vector<std::string> notes;
};

// `label_last` says where a label is that no header names; if it is empty, the first file to need it settles it.
PixelLayout find_pixel_layout(const std::filesystem::path& path, const DataOptions& options,
                              std::optional<bool>& label_last);

}  // namespace ringlet
