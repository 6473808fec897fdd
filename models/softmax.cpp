// Softmax regression: one dense layer. The loss is convex, so it can start at zero.
#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

struct Softmax : Module {
  explicit Softmax(const Problem& problem) : data(problem) {}

  Problem data;
  Linear fc{this, "fc", {.in = {data.height, data.width, data.channels}, .out = data.classes, .init = Init::zero}};

  Tensor forward(Context& cx, Tensor x) override { return fc(cx, x); }
};

}  // namespace

Model softmax_model() {
  return {
      .name = "softmax", .build = build<Softmax>, .recipe = {.batch_size = 128, .epochs = 5, .learning_rate = 1e-2}};
}

}  // namespace ringlet
