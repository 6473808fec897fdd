// What the training loop needs to know of a kind of network.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/module.h"
#include "engine/recipe.h"

namespace ringlet {

// What is taken from pixels that run from 0 to 1, and what they are then divided by: nothing, or a number for each
// channel of the network. Three numbers make a grey image a colour one.
struct Normalization {
  std::vector<float> mean;
  std::vector<float> deviation;

  static Normalization imagenet() { return {{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}}; }
  bool operator==(const Normalization&) const = default;
};

// What the data and the flags decide about a network. Its input is an image, after resizing, or a row of a table.
struct Problem {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t classes = 0;          // 0 for regression.
  int64_t features = 0;         // Of a table's row; 0 for images.
  std::vector<int64_t> hidden;  // The widths from --hidden; empty for the model's own.
  Normalization normalization;  // Ringlet applies it before the network.

  bool is_table() const { return features > 0; }
  bool is_regression() const { return classes == 0; }
  int64_t outputs() const { return is_regression() ? 1 : classes; }
  Shape input(int64_t samples) const {
    return is_table() ? Shape{samples, features} : Shape{samples, height, width, channels};
  }
};

struct Model {
  std::string name;
  std::function<std::unique_ptr<Module>(const Problem&)> build;
  Recipe recipe;
  int64_t image_size = 0;     // The side that images are resized to; 0 leaves them as they are.
  int64_t smallest_side = 1;  // Below this, nothing is left after the last pooling.
  bool for_tables = false;
  Normalization normalization;        // The default.
  std::optional<Recipe> fine_tuning;  // With --init. Without it, that takes `recipe` at a third of its rate.
};

// Model::build for a network that is constructed from a Problem.
template <class Network>
std::unique_ptr<Module> build(const Problem& problem) {
  return std::make_unique<Network>(problem);
}

}  // namespace ringlet
