#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/model/description.h"

namespace ringlet {

enum class Purpose {
  training,    // There must be training rows.
  evaluation,  // There must be labelled rows, in any split.
  prediction,  // Labels are ignored, and all rows are `unlabelled`, in the order of their files.
};

enum class DecimalMark : char { point = '.', comma = ',' };

inline Choices<DecimalMark> choices(std::optional<DecimalMark>) {
  return {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}};
}

struct DataOptions {
  Purpose purpose = Purpose::training;
  // Unless training: the model that the data must suit. Its classes, channels, size and table encoding are used.
  const ModelDescription* model = nullptr;

  std::optional<double> val_split;  // In training the default is 0.2 if nothing else is held out; otherwise 0.
  uint64_t seed = 0;                // Picks the rows that are held out.
  std::optional<int64_t> classes;   // Without it, the labels tell their number.

  int64_t image_side = 0;     // The network's, or 0 if it takes images at their own size.
  std::string image_feature;  // A record's feature, an array or a column; empty for the usual names.
  std::string label_feature;
  PixelRules pixels;
  bool skip_bad_images = false;  // Loading passes over them; see broken_rows().

  bool table = false;  // Whether the network is one for tables. If not, a CSV file holds pixels.
  std::string target;  // The column to predict.
  bool log_target = false;
  std::vector<std::string> ignore;     // Columns that are no inputs, or that a model gets as empty.
  std::vector<std::string> keep;       // Columns that are inputs as they are, even if they identify the rows.
  std::optional<DecimalMark> decimal;  // Without it, the numbers are to show it.

  const PixelRules& pixel_rules() const { return model != nullptr ? model->pixels : pixels; }
};

}  // namespace ringlet
