// The two-convolution network of the MNIST tutorials.
#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

struct Cnn : Module {
  explicit Cnn(const Problem& problem) : data(problem) {}

  Problem data;
  Conv2d conv1{this, "conv1", {.in = data.channels, .out = 32, .kernel = 5, .pad = 2, .act = Act::relu, .pool = {2}}};
  Conv2d conv2{this, "conv2", {.in = 32, .out = 64, .kernel = 5, .pad = 2, .act = Act::relu, .pool = {2}}};
  Linear fc1{this, "fc1", {.in = {data.height / 4, data.width / 4, 64}, .out = 1024, .act = Act::relu}};
  Linear fc2{this, "fc2", {.in = {1024}, .out = data.classes}};

  Tensor forward(Context& cx, Tensor x) override {  // [N, 28, 28, 1] on MNIST
    x = conv1(cx, x);                               // [N, 14, 14, 32]
    x = conv2(cx, x);                               // [N, 7, 7, 64]
    x = fc1(cx, x);                                 // [N, 1024]
    return fc2(cx, dropout(cx, x, 0.4F));           // [N, 10]
  }
};

}  // namespace

Model cnn_model() {
  return {.name = "cnn",
          .build = build<Cnn>,
          .recipe = {.batch_size = 128, .epochs = 2, .learning_rate = 3e-3},
          .smallest_side = 4};
}

}  // namespace ringlet
