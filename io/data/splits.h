// Which split a file is for, and which files make one data set, by their names.
#pragma once

#include <optional>
#include <span>

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/data/paths.h"

namespace ringlet {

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

}  // namespace ringlet
