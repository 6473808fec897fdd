// Exports a network such as a user might write, for test_onnx.py.
// Usage: export_own_network FILE BATCH. Reads images [BATCH, 13, 11, 3] from standard input, and prints their logits.
#include <fmt/ranges.h>

#include <iostream>
#include <iterator>

#include "engine/op.h"
#include "engine/parameters.h"
#include "io/model/onnx/export.h"
#include "io/model/onnx/graph.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

Tensor leaky_relu(Context& cx, const Tensor& x, float slope) {
  Op op(cx, "leaky_relu", {x});
  op.export_as([slope](OnnxGraph& graph, const std::vector<std::string>& inputs) {
    return graph.apply("LeakyRelu", inputs, {{"alpha", slope}});
  });
  std::vector<float> values = x.download();
  for (float& value : values) value *= value < 0 ? slope : 1;
  const Tensor y = cx.empty(x.shape());
  y.upload(values);
  return op.finish(y);
}

// Every op, with windows that are not square, a branch, shared and unused weights, and no biases where they are
// optional.
struct EveryOp : Module {
  Conv2d conv{this,
              "conv",
              {.in = 3,
               .out = 5,
               .kernel = {3, 2},
               .stride = {1, 2},
               .pad = {1, 2},
               .act = Act::relu,
               .pool = {.window = {2, 3}, .stride = 1, .pad = {0, 1}}}};
  Conv2d shared{this, "shared", {.in = 5, .out = 5, .kernel = 3, .pad = 1}};
  Linear unused{this, "unused", {.in = {3}, .out = 3}};
  Parameter offset{this, "offset", {.shape = {5}, .spread = 1, .trained = false}};
  Parameter both{this, "both", {.shape = {5, 3, 4, 5}, .spread = 1}};  // Of a convolution and of a dense layer.
  Linear dense{this, "dense", {.in = {1, 1, 5}, .out = 5, .act = Act::relu}};

  Tensor forward(Context& cx, Tensor x) override {                                     // [N, 13, 11, 3]
    x = add_bias(cx, conv(cx, x), offset.value);                                       // [N, 12, 7, 5]
    x = add(cx, x, shared(cx, relu(cx, shared(cx, x))));                               // [N, 12, 7, 5]
    x = max_pool(cx, x, {.window = {3, 2}, .stride = {2, 1}, .pad = 1});               // [N, 6, 8, 5]
    x = avg_pool(cx, x, {.window = 3, .stride = 1, .pad = {1, 0}});                    // [N, 6, 6, 5]
    x = adaptive_avg_pool(cx, adaptive_avg_pool(cx, x, {7, 5}), {3, 4});               // Overlapping, uneven windows.
    const Tensor flat = linear(cx, adaptive_avg_pool(cx, x, {3, 4}), both.value, {});  // [N, 5]
    x = adaptive_avg_pool(cx, conv2d(cx, x, relu(cx, both.value), {}, {.pad = 1}), 1);
    const Tensor logits = add_bias(cx, add(cx, leaky_relu(cx, flat, 0.25F), dense(cx, x)), offset.value);
    relu(cx, logits);  // The output need not be the last op's.
    return dropout(cx, logits, 0.5F);
  }
};

void export_and_run(const char* path, int64_t batch) {
  const Problem problem{.height = 13, .width = 11, .channels = 3, .classes = 5};
  Context cx = Context(make_reference_backend()).for_inference();
  EveryOp network;
  const Parameters parameters(cx, network, {.seed = 1});
  export_onnx(path, cx, network, {"every_op", problem, {13, 11}, {"a", "b", "c", "d", "e"}});

  const Tensor images = cx.empty(problem.input(batch));
  images.upload(std::vector<float>(std::istream_iterator<float>(std::cin), {}));
  fmt::print("{}\n", fmt::join(network(cx, images).download(), " "));
}

}  // namespace
}  // namespace ringlet

int main(int count, char** arguments) try {
  if (count != 3) return 2;
  ringlet::export_and_run(arguments[1], std::stoi(arguments[2]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
