// A score is of rows that the model has not seen, unless the user names the training split.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/data/dataset.h"
#include "io/model/description.h"

namespace ringlet {

struct SplitRequest {
  std::string split;  // Empty for the test rows, else the validation rows, else all.
  std::optional<double> val_split;
  std::optional<uint64_t> seed;
};

struct ScoredRows {
  std::string name;    // "test", "validation", "train" or "all".
  Split Data::* from;  // The split of the data, as it was loaded, that they are in.
  std::vector<int64_t> rows;
};

// In the data that the model was trained on, this finds the rows that were held out.
ScoredRows choose_rows(Data data, const SplitRequest& request, const ModelDescription& model,
                       const std::filesystem::path& model_file);

}  // namespace ringlet
