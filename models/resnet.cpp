// The ResNets of He et al. (2015) as torchvision has them, under torchvision's tensor names.
#include <fmt/format.h>

#include <deque>

#include "models/models.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

Conv2d::Options filters(int64_t in, int64_t out, int64_t side, int64_t stride = 1, Act act = Act::relu) {
  return {.in = in, .out = out, .kernel = side, .stride = stride, .pad = side / 2, .act = act, .init = Init::he};
}

// A block's input, brought to the shape of its output where the two differ.
struct Shortcut : Module {
  Shortcut(Module* block, int64_t in, int64_t out, int64_t stride) : Module(block, "downsample") {
    if (in != out || stride > 1) projection.emplace(this, "0", "1", filters(in, out, 1, stride, Act::none));
  }

  std::optional<ConvNorm> projection;

  Tensor forward(Context& cx, Tensor x) override { return projection ? (*projection)(cx, x) : x; }
};

struct BasicBlock : Module {
  static constexpr int64_t kWidening = 1;

  BasicBlock(Module* parent, const std::string& name, int64_t in, int64_t width, int64_t stride)
      : Module(parent, name),
        first(this, "conv1", "bn1", filters(in, width, 3, stride)),
        second(this, "conv2", "bn2", filters(width, width, 3)),
        shortcut(this, in, width, stride) {}

  ConvNorm first;
  ConvNorm second;
  Shortcut shortcut;

  Tensor forward(Context& cx, Tensor x) override {
    const Tensor y = first(cx, x);
    return second(cx, y, shortcut(cx, x));
  }
};

struct Bottleneck : Module {
  static constexpr int64_t kWidening = 4;

  Bottleneck(Module* parent, const std::string& name, int64_t in, int64_t width, int64_t stride)
      : Module(parent, name),
        narrow(this, "conv1", "bn1", filters(in, width, 1)),
        middle(this, "conv2", "bn2", filters(width, width, 3, stride)),
        widen(this, "conv3", "bn3", filters(width, kWidening * width, 1)),
        shortcut(this, in, kWidening * width, stride) {}

  ConvNorm narrow;
  ConvNorm middle;
  ConvNorm widen;
  Shortcut shortcut;

  Tensor forward(Context& cx, Tensor x) override {
    const Tensor y = middle(cx, narrow(cx, x));
    return widen(cx, y, shortcut(cx, x));
  }
};

// Four stages. Each has twice the width of the one before, and half its side.
template <class Block, int... kDepths>
struct ResNet : Module {
  explicit ResNet(const Problem& problem) : data(problem) {}

  std::deque<Block> stack_blocks() {
    std::deque<Block> stack;
    int64_t in = 64;
    for (int stage = 0; const int depth : {kDepths...}) {
      const int64_t width = 64 << stage++;
      for (int i = 0; i < depth; ++i, in = Block::kWidening * width)
        stack.emplace_back(this, fmt::format("layer{}.{}", stage, i), in, width, stage > 1 && i == 0 ? 2 : 1);
    }
    return stack;
  }

  Problem data;
  ConvNorm stem{this, "conv1", "bn1", filters(data.channels, 64, 7, 2)};
  std::deque<Block> blocks = stack_blocks();
  Linear fc{this, "fc", {.in = {1, 1, 512 * Block::kWidening}, .out = data.classes}};

  Tensor forward(Context& cx, Tensor x) override {              // [N, 224, 224, C]
    x = stem(cx, x);                                            // [N, 112, 112, 64]
    x = max_pool(cx, x, {.window = 3, .stride = 2, .pad = 1});  // [N, 56, 56, 64]
    for (Block& block : blocks) x = block(cx, x);               // [N, 7, 7, 512], or 2048
    x = adaptive_avg_pool(cx, x, 1);                            // [N, 1, 1, 512], or 2048
    return fc(cx, x);                                           // [N, classes]
  }
};

template <class Network>
Model resnet(const std::string& name) {
  return {.name = name,
          .build = build<Network>,
          .recipe = {.batch_size = 64,
                     .epochs = 30,
                     .learning_rate = 0.05,
                     .optimizer = {.rule = Rule::sgd,
                                   .momentum = 0.9F,
                                   .weight_decay = 1e-4F,
                                   .nesterov = true,
                                   .decays_vectors = false},
                     .label_smoothing = 0.1F,
                     .augmentation = {.crop = 0.5, .flip = true}},
          .image_size = 224,
          .normalization = Normalization::imagenet(),
          .fine_tuning = Recipe{.batch_size = 32,
                                .epochs = 5,
                                .learning_rate = 3e-3,
                                .optimizer = {.rule = Rule::adamw, .weight_decay = 0.01F, .decays_vectors = false},
                                .label_smoothing = 0.1F,
                                .augmentation = {.crop = 0.6}}};
}

}  // namespace

Model resnet18_model() { return resnet<ResNet<BasicBlock, 2, 2, 2, 2>>("resnet18"); }
Model resnet34_model() { return resnet<ResNet<BasicBlock, 3, 4, 6, 3>>("resnet34"); }
Model resnet50_model() { return resnet<ResNet<Bottleneck, 3, 4, 6, 3>>("resnet50"); }

}  // namespace ringlet
