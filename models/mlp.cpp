// A multilayer perceptron for tables: dense layers with ReLU, as wide as --hidden says.
#include <deque>

#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

const std::vector<int64_t> kDefaultWidths{64, 64};

struct Mlp : Module {
  explicit Mlp(const Problem& problem) {
    int64_t in = problem.features;
    for (const int64_t width : problem.hidden.empty() ? kDefaultWidths : problem.hidden) {
      add_layer({.in = {in}, .out = width, .act = Act::relu});
      in = width;
    }
    add_layer({.in = {in}, .out = problem.outputs()});
  }

  void add_layer(const Linear::Options& options) {
    layers.emplace_back(this, "fc" + std::to_string(layers.size() + 1), options);
  }

  std::deque<Linear> layers;  // A deque never moves what it holds, and the module points to their parameters.

  Tensor forward(Context& cx, Tensor x) override {  // [N, features]
    for (Linear& layer : layers) x = layer(cx, x);
    return x;  // [N, outputs]
  }
};

}  // namespace

Model mlp_model() {
  return {.name = "mlp",
          .build = build<Mlp>,
          .recipe = {.batch_size = 128,
                     .epochs = 20,
                     .learning_rate = 3e-3,
                     .optimizer = {.rule = Rule::adamw, .weight_decay = 0.1F},
                     .least_steps = 300},
          .for_tables = true};
}

}  // namespace ringlet
