// The ops that have weights, as modules.
#pragma once

#include <string>

#include "engine/module.h"
#include "ops/ops.h"

namespace ringlet {

// How a layer's parameters start.
enum class Init {
  torch,   // Weight and bias uniform within 1 / sqrt(fan in), PyTorch's default.
  glorot,  // Weight uniform within sqrt(6 / (fan in + fan out)); bias zero.
  zero,
};

class Conv2d : public Module {
 public:
  struct Options {
    int64_t in = 0;
    int64_t out = 0;
    Extent kernel;
    Extent stride = 1;
    Extent pad = 0;
    Act act = Act::none;
    Pooling pool;
    Init init = Init::torch;
    bool bias = true;
  };

  Conv2d(Module* parent, const std::string& name, const Options& options);
  Tensor forward(Context& cx, Tensor x) override { return conv2d(cx, x, weight.value, bias.value, options_); }

  Parameter weight;
  Parameter bias;

 private:
  ConvOptions options_;
};

class Linear : public Module {
 public:
  struct Options {
    Shape in;  // One sample: {features}, or {H, W, C}, from which PyTorch's flatten order follows.
    int64_t out = 0;
    Act act = Act::none;
    Init init = Init::torch;
    bool bias = true;
  };

  Linear(Module* parent, const std::string& name, const Options& options);
  Tensor forward(Context& cx, Tensor x) override { return linear(cx, x, weight.value, bias.value, act_); }

  Parameter weight;
  Parameter bias;

 private:
  Act act_;
};

}  // namespace ringlet
