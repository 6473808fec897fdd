// Labels for image files from the tables beside them, such as Kaggle's train.csv or Tiny ImageNet's annotations.
#pragma once

#include "io/data/splits.h"

namespace ringlet {

struct Photo {
  const std::filesystem::path* file = nullptr;
  std::optional<Part> part;  // Unless nothing says.
  std::string label;         // Empty if it has none.
};

// Gives photos the labels and splits that `tables` have for them, and takes the tables that it uses out of the
// listing's other files. If the training photos have labels from their folders, these stay, unless `column` names one
// to use instead. Returns where the labels are from, or nothing if no table had any.
std::string label_from_tables(std::vector<Photo>& photos, const Paths& tables, const std::string& column,
                              Listing& listing);

}  // namespace ringlet
