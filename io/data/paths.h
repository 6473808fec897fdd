// From what a user gives as --data to a list of files in one format.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ringlet {

enum class Format { idx, tfrecord, csv, images };

struct Listing {
  Format format = Format::idx;
  std::string path;                          // As it was given.
  std::filesystem::path root;                // The folder that was named, or that the file or the glob is in.
  std::vector<std::filesystem::path> files;  // Sorted; never none.
  bool named = false;                        // Whether the path named the files themselves, and not their folder.
  std::vector<std::string> notes;
};

// Searches a file, a folder or a glob, leaving out hidden files. Of several formats it takes CSV if `for_table`, or
// else IDX files with MNIST's names, or else the format with the most bytes.
Listing list_data(const std::string& path, bool for_table);

bool has_image_name(const std::filesystem::path& file);
const char* name_of(Format format);

// The first bytes of a file, once unpacked.
std::string unpacked_start(const std::filesystem::path& file);

}  // namespace ringlet
