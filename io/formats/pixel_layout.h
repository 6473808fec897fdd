#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/data/options.h"
#include "io/table/csv_reader.h"

namespace ringlet {

// The end of a message about a file that may not have been meant as images.
constexpr const char* kIfItIsATable = "; if it is a table, use --model linear or mlp with --target COLUMN";

// Which columns of a CSV file hold an image, and which its label.
struct PixelLayout {
  bool has_header = false;
  std::vector<std::string> names;  // What errors call each column: its name in quotes, or its number.
  std::optional<int64_t> label;
  std::optional<int64_t> split;  // If each row names its own.
  std::optional<int64_t> id;
  std::string id_name;
  std::vector<int64_t> pixels;  // In the order of height, width and channel. Or one, with spaces between the pixels.
  Extent size;
  int64_t channels = 0;
  bool planar = false;  // Whether that order is by channel first.
  std::vector<std::string> notes;

  std::vector<std::string_view> pixels_in(const CsvReader& reader) const;
  const std::string& name_of_pixel(size_t i) const { return names[pixels[std::min(i, pixels.size() - 1)]]; }
};

// `label_last` says where a label is that no header names; if it is empty, the first file to need it settles it.
PixelLayout find_pixel_layout(const CsvText& file, const DataOptions& options, std::optional<bool>& label_last);

}  // namespace ringlet
