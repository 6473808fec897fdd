// The formats that data may come in. One more is a file in this folder that defines its Format, and its place below.
#pragma once

#include <array>

#include "io/data/classes.h"
#include "io/data/splits.h"

namespace ringlet {

struct Format {
  const char* name = nullptr;
  bool (*has_name)(const std::filesystem::path& file) = nullptr;
  bool (*has_start)(std::string_view first_bytes) = nullptr;  // For a file whose name says no format. May be null.

  // Fills in the splits and the shape. The caller turns the labels into classes, and holds out rows.
  Data (*load_images)(Listing& listing, const DataOptions& options, Labels& labels) = nullptr;
  // Null if the format cannot hold a table.
  Data (*load_table)(Listing& listing, const DataOptions& options) = nullptr;

  bool takes_image_feature = false;  // Whether that flag has anything to choose among.
  bool takes_label_feature = true;
};

extern const Format kImageFormat, kIdxFormat, kTfRecordFormat, kCsvFormat, kNumpyFormat, kCifarFormat, kParquetFormat;

// In the order in which a file is tried.
inline constexpr std::array kFormats{&kImageFormat, &kIdxFormat,   &kTfRecordFormat, &kCsvFormat,
                                     &kNumpyFormat, &kCifarFormat, &kParquetFormat};

// Searches a file, a folder or a glob, leaving out hidden files. Of several formats it takes CSV if `for_table`, or
// else IDX files with MNIST's names, or else the format with the most bytes.
Listing list_data(const std::string& path, bool for_table);

// The first bytes of a file, once unpacked.
std::string unpacked_start(const std::filesystem::path& file);

}  // namespace ringlet
