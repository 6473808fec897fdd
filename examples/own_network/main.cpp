// A network of your own, with a residual branch. Its `main` gives it every command and flag of `ringlet`.
//
//   mpirun -np 2 build/examples/own_network train --data data/mnist --out runs/residual
//   build/examples/own_network export runs/residual --onnx runs/residual.onnx
#include <ringlet/ringlet.h>

using namespace ringlet;

// y = relu(x + second(relu(first(x))))
struct ResidualBlock : Module {
  ResidualBlock(Module* parent, const std::string& name, int64_t width) : Module(parent, name), channels(width) {}

  int64_t channels;
  Conv2d first{this, "first", {.in = channels, .out = channels, .kernel = 3, .pad = 1, .act = Act::relu}};
  Conv2d second{this, "second", {.in = channels, .out = channels, .kernel = 3, .pad = 1}};

  Tensor forward(Context& cx, Tensor x) override { return relu(cx, add(cx, x, second(cx, first(cx, x)))); }
};

struct ResidualNet : Module {
  explicit ResidualNet(const Problem& problem) : data(problem) {}

  Problem data;
  Conv2d stem{this, "stem", {.in = data.channels, .out = 16, .kernel = 5, .pad = 2, .act = Act::relu, .pool = {2}}};
  ResidualBlock block{this, "block", 16};
  Linear logits{this, "logits", {.in = {data.height / 4, data.width / 4, 16}, .out = data.classes}};

  Tensor forward(Context& cx, Tensor x) override {  // [N, 28, 28, 1] on MNIST
    x = stem(cx, x);                                // [N, 14, 14, 16]
    x = max_pool(cx, block(cx, x), {.window = 2});  // [N, 7, 7, 16]
    return logits(cx, dropout(cx, x, 0.2F));        // [N, 10]
  }
};

int main(int argc, char** argv) {
  const Model model{
      .name = "residual", .build = build<ResidualNet>, .recipe = {.learning_rate = 5e-3}, .smallest_side = 4};
  return ringlet_main("own_network", {model}, {argv + 1, argv + argc});
}
