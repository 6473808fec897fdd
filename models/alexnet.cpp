// AlexNet as torchvision has it, under torchvision's tensor names.
#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

constexpr Act kRelu = Act::relu;
constexpr Pooling kPool{.window = 3, .stride = 2};

struct AlexNet : Module {
  explicit AlexNet(const Problem& problem) : data(problem) {}

  Problem data;
  Conv2d conv1{this,
               "features.0",
               {.in = data.channels, .out = 64, .kernel = 11, .stride = 4, .pad = 2, .act = kRelu, .pool = kPool}};
  Conv2d conv2{this, "features.3", {.in = 64, .out = 192, .kernel = 5, .pad = 2, .act = kRelu, .pool = kPool}};
  Conv2d conv3{this, "features.6", {.in = 192, .out = 384, .kernel = 3, .pad = 1, .act = kRelu}};
  Conv2d conv4{this, "features.8", {.in = 384, .out = 256, .kernel = 3, .pad = 1, .act = kRelu}};
  Conv2d conv5{this, "features.10", {.in = 256, .out = 256, .kernel = 3, .pad = 1, .act = kRelu, .pool = kPool}};
  Linear fc1{this, "classifier.1", {.in = {6, 6, 256}, .out = 4096, .act = kRelu}};
  Linear fc2{this, "classifier.4", {.in = {4096}, .out = 4096, .act = kRelu}};
  Linear fc3{this, "classifier.6", {.in = {4096}, .out = data.classes}};

  Tensor forward(Context& cx, Tensor x) override {  // [N, 224, 224, C]
    x = conv1(cx, x);                               // [N, 27, 27, 64]
    x = conv2(cx, x);                               // [N, 13, 13, 192]
    x = conv3(cx, x);                               // [N, 13, 13, 384]
    x = conv4(cx, x);                               // [N, 13, 13, 256]
    x = conv5(cx, x);                               // [N, 6, 6, 256]
    x = adaptive_avg_pool(cx, x, 6);                // [N, 6, 6, 256], whatever the images' size
    x = fc1(cx, dropout(cx, x, 0.5F));              // [N, 4096]
    x = fc2(cx, dropout(cx, x, 0.5F));              // [N, 4096]
    return fc3(cx, x);                              // [N, classes]
  }
};

}  // namespace

Model alexnet_model() {
  return {.name = "alexnet",
          .build = build<AlexNet>,
          .recipe = {.batch_size = 32, .epochs = 1, .learning_rate = 3e-4},
          .image_size = 224,
          .smallest_side = 63};
}

}  // namespace ringlet
