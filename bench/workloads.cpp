#include "bench/workloads.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <string_view>
#include <tuple>
#include <utility>

#include "tests/kernels/cases/table.h"

namespace ringlet::bench {
namespace {

using cases::flat;
using cases::kPool2;
using cases::kPool3;
using cases::kSame3;
using cases::kSame5;
using cases::matrix;

constexpr int64_t kNormBatch = 32;

std::vector<Workload> bare_passes(const std::string& layer, const Conv& conv, bool with_dx) {
  std::vector<Workload> passes{{layer + "/forward", cases::conv_forward(conv, false)}};
  if (with_dx)
    passes.push_back({layer + "/dx", cases::conv_backward(conv, {false, Write::overwrite, Write::skip, Write::skip})});
  passes.push_back({layer + "/dw", cases::conv_backward(conv, {false, Write::skip, Write::overwrite, Write::skip})});
  return passes;
}

// Follows a batch through a network, listing the kernels of each layer.
class Network {
 public:
  Network(std::vector<Workload>& list, Precision precision, std::string name, const PrepareBatch& batch)
      : list_(list), precision_(precision), name_(std::move(name)), x_(batch.out()) {
    add("input/prepare_batch", cases::prepare_batch(batch));
  }

  // The three passes of the bare convolution, then the layer as training runs it, with its ReLU and pool.
  void conv(const std::string& layer, int64_t filters, const Window& window, const Window& pool = {}) {
    for (const auto& [name, test] : bare_passes(layer, {x_, filters, window}, !is_first())) add(name, test);

    const Conv fused{x_, filters, window, Act::relu, pool};
    add(layer + "/fused_forward", cases::conv_forward(fused));
    add(layer + "/fused_backward", cases::conv_backward(fused, {.dx = is_first() ? Write::skip : Write::overwrite}));
    if (fused.pools()) {
      add(layer + "/max_pool_forward", cases::max_pool_forward(fused.max_pool()));
      add(layer + "/max_pool_backward", cases::max_pool_backward(fused.max_pool()));
    }
    parameters_ += filters * (window.size.area() * x_.c + 1);
    x_ = fused.out();
  }

  void dense(const std::string& layer, int64_t out) {
    const int64_t in = features();
    add(layer + "/forward", cases::matmul({.m = x_.n, .n = out, .k = in, .transpose_b = true}));
    if (!is_first()) add(layer + "/dx", cases::matmul({.m = x_.n, .n = in, .k = out}));
    add(layer + "/dw", cases::matmul({.m = out, .n = in, .k = x_.n, .transpose_a = true}, {.f32_output = true}));
    add(layer + "/column_sums", cases::column_sums(matrix(x_.n, out)));
    parameters_ += out * (in + 1);
    x_ = {x_.n, 1, 1, out};
  }

  void average(int64_t side) {
    const AvgPool pool{.in = x_, .adaptive = side};
    add("average/avg_pool_forward", cases::avg_pool_forward(pool));
    add("average/avg_pool_backward", cases::avg_pool_backward(pool));
    x_ = pool.out();
  }

  // The element-wise kernels at the size of the last layer's output.
  void elementwise(const std::string& layer) {
    add(layer + "/add", cases::add(matrix(x_)));
    add(layer + "/bias_act", cases::bias_act(matrix(x_), true, Act::relu));
    add(layer + "/relu_backward", cases::relu_backward(matrix(x_)));
    add(layer + "/dropout", cases::dropout(matrix(x_), {.rate = 0.5F, .samples = x_.n}, {}));
  }

  void loss_and_update() {
    add("loss/cross_entropy_forward", cases::cross_entropy_forward(matrix(x_)));
    add("loss/cross_entropy_backward", cases::cross_entropy_backward(matrix(x_)));
    const cases::UpdateOptions update{.working = precision_ == Precision::bf16};
    add_as_is("update/copy", cases::copy(flat(parameters_)));
    add_as_is("update/zero", cases::zero(flat(parameters_)));
    add_as_is("update/sum_squares", cases::sum_squares(flat(parameters_)));
    add_as_is("update/sgd", cases::sgd(parameters_, {.momentum = 0.9F}, update));
    add_as_is("update/adam", cases::adam(parameters_, {}, update));
  }

 private:
  void add(const std::string& name, cases::Case test) { add_as_is(name, at_precision(std::move(test), precision_)); }
  void add_as_is(const std::string& name, cases::Case test) { list_.push_back({name_ + "/" + name, std::move(test)}); }
  bool is_first() const { return parameters_ == 0; }  // Nothing needs the gradient of the pixels.
  int64_t features() const { return x_.h * x_.w * x_.c; }

  std::vector<Workload>& list_;
  Precision precision_;
  std::string name_;
  Images x_;
  int64_t parameters_ = 0;
};

}  // namespace

std::vector<Workload> workloads(Precision precision, int64_t largest_square) {
  std::vector<Workload> list;
  for (int64_t side = 256; side <= largest_square; side *= 2) {
    list.push_back({fmt::format("sgemm/{}", side), at_precision(cases::matmul({side, side, side}), precision)});
  }

  Network softmax(list, precision, "softmax", {{128, 28, 28, 1}, 28});
  softmax.dense("fc", 10);
  softmax.loss_and_update();

  Network cnn(list, precision, "cnn", {{128, 28, 28, 1}, 28});
  cnn.conv("conv1", 32, kSame5, kPool2);
  cnn.conv("conv2", 64, kSame5, kPool2);
  cnn.dense("fc1", 1024);
  cnn.elementwise("fc1");
  cnn.dense("fc2", 10);
  cnn.loss_and_update();

  Network alexnet(list, precision, "alexnet", {{32, 28, 28, 1}, 224});
  alexnet.conv("conv1", 64, {11, 4, 2}, kPool3);
  alexnet.conv("conv2", 192, kSame5, kPool3);
  alexnet.conv("conv3", 384, kSame3);
  alexnet.conv("conv4", 256, kSame3);
  alexnet.conv("conv5", 256, kSame3, kPool3);
  alexnet.average(6);
  alexnet.dense("fc1", 4096);
  alexnet.elementwise("fc1");
  alexnet.dense("fc2", 4096);
  alexnet.dense("fc3", 10);
  alexnet.loss_and_update();

  Network flowers(list, precision, "flowers", {{32, 240, 320, 3}, 224});
  flowers.conv("conv1a", 16, kSame3);
  flowers.elementwise("conv1a");
  flowers.conv("conv1b", 30, kSame3, kPool2);
  flowers.conv("conv2a", 60, kSame3, kPool2);
  flowers.conv("conv3a", 90, kSame3, kPool2);
  flowers.conv("conv4a", 110, kSame3, kPool2);
  flowers.conv("conv5a", 130, kSame3);
  flowers.conv("conv5b", 40, kSame3);
  flowers.average(1);
  flowers.dense("classifier", 5);
  flowers.loss_and_update();

  for (const auto& [layer, side, channels] : {std::tuple{"bn1", 112, 64},
                                              {"layer1_bn", 56, 64},
                                              {"layer2_bn", 28, 128},
                                              {"layer3_bn", 14, 256},
                                              {"layer4_bn", 7, 512}}) {
    const Images x{kNormBatch, side, side, channels};
    const cases::NormCaseOptions options{.residual = side < 112};
    list.push_back(
        {fmt::format("resnet18/{}/norm_forward", layer), at_precision(cases::norm_forward(x, options), precision)});
    list.push_back(
        {fmt::format("resnet18/{}/norm_backward", layer), at_precision(cases::norm_backward(x, options), precision)});
  }
  return list;
}

std::vector<Workload> published_convolutions() {
  struct Layer {
    const char* name;
    int64_t side;
    int64_t channels;
    int64_t filters;
    Window window = kSame3;
  };
  constexpr Window kHalving3{3, 2, 1};
  constexpr Window kShortcut{1, 2};
  constexpr Layer kLayers[] = {
      {"resnet18/conv1", 224, 3, 64, {7, 2, 3}},
      {"resnet18/layer1", 56, 64, 64},
      {"resnet18/layer2_halving", 56, 64, 128, kHalving3},
      {"resnet18/layer2_shortcut", 56, 64, 128, kShortcut},
      {"resnet18/layer2", 28, 128, 128},
      {"resnet18/layer3_halving", 28, 128, 256, kHalving3},
      {"resnet18/layer3_shortcut", 28, 128, 256, kShortcut},
      {"resnet18/layer3", 14, 256, 256},
      {"resnet18/layer4_halving", 14, 256, 512, kHalving3},
      {"resnet18/layer4_shortcut", 14, 256, 512, kShortcut},
      {"resnet18/layer4", 7, 512, 512},
      {"vgg11/conv1", 224, 3, 64},
      {"vgg11/conv2", 112, 64, 128},
      {"vgg11/conv3", 56, 128, 256},
      {"vgg11/conv4", 56, 256, 256},
      {"vgg11/conv5", 28, 256, 512},
      {"vgg11/conv6", 28, 512, 512},
      {"vgg11/conv7", 14, 512, 512},
  };
  std::vector<Workload> list;
  for (const auto& [name, side, channels, filters, window] : kLayers) {
    const bool is_first = channels == 3;
    const int64_t batch = std::string_view(name).starts_with("vgg") ? 8 : 32;  // An image costs VGG four times as much.
    std::ranges::move(bare_passes(name, {{batch, side, side, channels}, filters, window}, !is_first),
                      std::back_inserter(list));
  }
  return list;
}

}  // namespace ringlet::bench
