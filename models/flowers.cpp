// A small all-convolutional network for photos.
#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

Conv2d::Options conv3x3(int64_t in, int64_t out, Pooling pool = {}) {
  return {.in = in, .out = out, .kernel = 3, .pad = 1, .act = Act::relu, .pool = pool, .init = Init::glorot};
}

struct Flowers : Module {
  explicit Flowers(const Problem& problem) : data(problem) {}

  Problem data;
  Conv2d conv1a{this, "conv1a", conv3x3(data.channels, 16)};
  Conv2d conv1b{this, "conv1b", conv3x3(16, 30, {.window = 2})};
  Conv2d conv2a{this, "conv2a", conv3x3(30, 60, {.window = 2})};
  Conv2d conv3a{this, "conv3a", conv3x3(60, 90, {.window = 2})};
  Conv2d conv4a{this, "conv4a", conv3x3(90, 110, {.window = 2})};
  Conv2d conv5a{this, "conv5a", conv3x3(110, 130)};
  Conv2d conv5b{this, "conv5b", conv3x3(130, 40)};
  Linear classifier{this, "classifier", {.in = {1, 1, 40}, .out = data.classes, .init = Init::glorot}};

  Tensor forward(Context& cx, Tensor x) override {  // [N, 224, 224, C]
    x = conv1b(cx, conv1a(cx, x));                  // [N, 112, 112, 30]
    x = conv2a(cx, x);                              // [N, 56, 56, 60]
    x = conv3a(cx, x);                              // [N, 28, 28, 90]
    x = conv4a(cx, x);                              // [N, 14, 14, 110]
    x = conv5b(cx, conv5a(cx, x));                  // [N, 14, 14, 40]
    x = adaptive_avg_pool(cx, x, 1);                // [N, 1, 1, 40]
    return classifier(cx, x);                       // [N, classes]
  }
};

}  // namespace

Model flowers_model() {
  return {.name = "flowers",
          .build = build<Flowers>,
          .recipe = {.batch_size = 32, .epochs = 15, .learning_rate = 1e-3},
          .image_size = 224,
          .smallest_side = 16};
}

}  // namespace ringlet
