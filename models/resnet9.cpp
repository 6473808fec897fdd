// A small ResNet for 32x32 images, after David Page's "How to train your ResNet" (2018).
#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

// The pool comes before the batch norm, which then has a quarter of the pixels to work on.
Conv2d::Options three_by_three(int64_t in, int64_t out, Pooling pool = {}) {
  return {.in = in, .out = out, .kernel = 3, .pad = 1, .act = Act::relu, .pool = pool};
}

struct Residual : Module {
  Residual(Module* parent, const std::string& name, int64_t width)
      : Module(parent, name),
        first(this, "conv1", "bn1", three_by_three(width, width)),
        second(this, "conv2", "bn2", three_by_three(width, width)) {}

  ConvNorm first;
  ConvNorm second;

  Tensor forward(Context& cx, Tensor x) override { return second(cx, first(cx, x), x); }
};

struct ResNet9 : Module {
  explicit ResNet9(const Problem& problem) : data(problem) {}

  Problem data;
  ConvNorm conv1{this, "conv1", "bn1", three_by_three(data.channels, 64)};
  ConvNorm conv2{this, "conv2", "bn2", three_by_three(64, 128, {.window = 2})};
  Residual block2{this, "block2", 128};
  ConvNorm conv3{this, "conv3", "bn3", three_by_three(128, 256, {.window = 2})};
  ConvNorm conv4{this, "conv4", "bn4", three_by_three(256, 512, {.window = 2})};
  Residual block4{this, "block4", 512};
  Linear fc{this, "fc", {.in = {1, 1, 512}, .out = data.classes}};

  Tensor forward(Context& cx, Tensor x) override {  // [N, 32, 32, C]
    x = conv1(cx, x);                               // [N, 32, 32, 64]
    x = block2(cx, conv2(cx, x));                   // [N, 16, 16, 128]
    x = conv3(cx, x);                               // [N, 8, 8, 256]
    x = block4(cx, conv4(cx, x));                   // [N, 4, 4, 512]
    x = adaptive_avg_pool(cx, x, 1);                // [N, 1, 1, 512]
    return fc(cx, x);                               // [N, classes]
  }
};

}  // namespace

Model resnet9_model() {
  return {.name = "resnet9",
          .build = build<ResNet9>,
          .recipe = {.batch_size = 128,
                     .epochs = 40,
                     .learning_rate = 0.1,
                     .optimizer = {.rule = Rule::sgd,
                                   .momentum = 0.9F,
                                   .weight_decay = 5e-4F,
                                   .nesterov = true,
                                   .decays_vectors = false},
                     .label_smoothing = 0.1F,
                     .augmentation = {.flip = true, .shift = 4}},
          .smallest_side = 8};
}

}  // namespace ringlet
