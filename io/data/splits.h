// Which split a file is for, by the usual names.
#pragma once

#include <optional>

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/data/paths.h"
#include "io/data/split_files.h"

namespace ringlet {

enum class Part { train, validation, test };

// The split that a word in the name of a file or a folder says: "seg_train", "Valid", "test-00000-of-00004".
std::optional<Part> part_named(const std::string& name);

Split& split_of(Data& data, Part part);

// Sorts TFRecord or CSV files into splits, and adds what is odd about them to `warnings`.
SplitFiles split_files(const Listing& listing, Purpose purpose, std::vector<std::string>& warnings);

}  // namespace ringlet
