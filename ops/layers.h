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
  he,  // Weight uniform within sqrt(6 / fan out), with the variance of torchvision's ResNets; bias zero.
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
  friend class ConvNorm;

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

// It learns its statistics unless it is in evaluation mode, or its weight and bias are frozen.
class BatchNorm : public Module {
 public:
  struct Options {
    int64_t channels = 0;
    Act act = Act::none;
    float epsilon = NormOptions().epsilon;
    float momentum = NormOptions().momentum;
  };

  BatchNorm(Module* parent, const std::string& name, const Options& options);
  Tensor forward(Context& cx, Tensor x) override { return (*this)(cx, x, {}); }
  using Module::operator();
  Tensor operator()(Context& cx, const Tensor& x, const Tensor& residual);  // Adds it before the activation.

  bool learns() const { return !is_held_in_evaluation() && (weight.spec.trained || bias.spec.trained); }

  Parameter weight;
  Parameter bias;
  Parameter running_mean;
  Parameter running_var;

 private:
  friend class ConvNorm;

  Options options_;
};

// A convolution without a bias, and then a batch norm, which gets the activation. A pool comes between the two.
class ConvNorm : public Module {
 public:
  ConvNorm(Module* parent, const std::string& conv_name, const std::string& norm_name, const Conv2d::Options& options);
  Tensor forward(Context& cx, Tensor x) override { return (*this)(cx, x, {}); }
  using Module::operator();
  Tensor operator()(Context& cx, const Tensor& x, const Tensor& residual);

  void fold() override;

  Conv2d conv;
  BatchNorm norm;

 private:
  bool folded_ = false;
};

}  // namespace ringlet
