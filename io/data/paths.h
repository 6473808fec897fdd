// From what a user gives as --data to a list of files in one format.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ringlet {

struct Format;
using Paths = std::vector<std::filesystem::path>;

struct Listing {
  const Format* format = nullptr;
  std::string path;            // As it was given.
  std::filesystem::path root;  // The folder that was named, or that the file or the glob is in.
  Paths files;                 // Sorted; never none.
  bool named = false;          // Whether the path named the files themselves, and not their folder.

  // The files beside them, each with its format or null. A reader takes out those that it finds a use for.
  std::map<std::filesystem::path, const Format*> others;
  std::vector<std::string> notes;
};

// Searches a file, a folder or a glob, leaving out hidden files. Of several formats it takes CSV if `for_table`, or
// else IDX files with MNIST's names, or else the format with the most bytes.
Listing list_data(const std::string& path, bool for_table);

// Whether a file's name matches a shell pattern such as "*.@(csv|tsv)", in any letter case.
bool is_called(const std::filesystem::path& file, const char* pattern);

// The first bytes of a file, once unpacked.
std::string unpacked_start(const std::filesystem::path& file);

}  // namespace ringlet
