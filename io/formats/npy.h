// A .npy file is a signature, a version, the length of a header, that header as a Python dict, and the elements. A
// .npz file is a zip archive of them.
#pragma once

#include "io/formats/array.h"

namespace ringlet {

constexpr std::string_view kNpySignature = "\x93NUMPY";

// An array of which only the header has been read.
struct NpyEntry {
  std::filesystem::path file;
  std::string key;  // Its name in an archive; empty in a .npy file.
  Shape shape;

  std::string name() const { return key.empty() ? file.string() : file.string() + ": " + key; }
};

std::vector<NpyEntry> npy_entries(const std::filesystem::path& file);

// In C's order, however it was saved. Nothing is unpickled, so arrays of objects are refused.
Array read_npy(const NpyEntry& entry);
Array read_npy(const std::string& name, std::string_view bytes);  // Of a .npy file that is in memory.

}  // namespace ringlet
