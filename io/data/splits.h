// Which files make one data set and which split each is for, by their names; and which rows are held out.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>

#include "io/data/dataset.h"
#include "io/data/options.h"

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

// Whether a file's name matches a shell pattern such as "*.@(csv|tsv)", in any letter case.
bool is_called(const std::filesystem::path& file, const char* pattern);

enum class Part { train, validation, test };

// The split that a word in the name of a file or a folder says: "seg_train", "Valid", "test-00000-of-00004".
std::optional<Part> part_named(const std::string& name);
// The same for a file below `root`. A folder's name outweighs the file's.
std::optional<Part> part_of(const std::filesystem::path& file, const std::filesystem::path& root);

// For a column that gives each row's split: whether a name is that of one, and what a cell in it says.
bool names_a_split_column(std::string_view name);
std::optional<Part> part_in_cell(std::string_view cell);

Split Data::* split_for(Part part);

// What the shards of one set have in common: their name without its extension, its numbering and the `ignored` words.
std::string set_name(const std::filesystem::path& file, std::span<const std::string_view> ignored = {});

// The sample of a submission that Kaggle puts beside the data.
bool is_submission(const std::filesystem::path& file);

struct SplitFile {
  std::filesystem::path path;
  Part part = Part::train;
};

// The files of one data set, sorted by split and then by name. For prediction, all count as training files.
struct SplitFiles {
  std::string location;
  std::vector<SplitFile> files;

  Paths of(Part part) const;
};

// Refuses several sets and missing shards. What it passes over goes into the listing's notes. Files of one set may
// differ in the `ignored` words.
SplitFiles split_files(Listing& listing, Purpose purpose, std::span<const std::string_view> ignored = {});

// Moves rows from training to validation: options.val_split is a fraction if below 1, else a count.
void hold_out(Data& data, const DataOptions& options);

}  // namespace ringlet
