// Linear or logistic regression on a table: one dense layer. The loss is convex, so it can start at zero.
#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

struct LinearModel : Module {
  explicit LinearModel(const Problem& problem) : data(problem) {}

  Problem data;
  Linear fc{this, "fc", {.in = {data.features}, .out = data.outputs(), .init = Init::zero}};

  Tensor forward(Context& cx, Tensor x) override { return fc(cx, x); }
};

}  // namespace

Model linear_model() {
  return {.name = "linear",
          .build = build<LinearModel>,
          .recipe = {.batch_size = 128, .epochs = 10, .learning_rate = 2e-2, .least_steps = 1000},
          .for_tables = true};
}

}  // namespace ringlet
