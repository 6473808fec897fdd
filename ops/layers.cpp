#include "ops/layers.h"

#include <cmath>

namespace ringlet {
namespace {

float weight_spread(Init init, int64_t fan_in, int64_t fan_out) {
  if (init == Init::zero) return 0;
  if (init == Init::he) return std::sqrt(6 / static_cast<float>(fan_out));
  return std::sqrt(init == Init::glorot ? 6 / static_cast<float>(fan_in + fan_out) : 1 / static_cast<float>(fan_in));
}

Parameter::Spec bias_spec(Init init, int64_t fan_in, int64_t outputs) {
  return {.shape = {outputs}, .spread = init == Init::torch ? weight_spread(init, fan_in, outputs) : 0};
}

Parameter::Spec weight_spec(const Conv2d::Options& conv) {
  return {.shape = {conv.out, conv.kernel.h, conv.kernel.w, conv.in},
          .spread = weight_spread(conv.init, conv.in * conv.kernel.area(), conv.out * conv.kernel.area())};
}

Parameter::Spec weight_spec(const Linear::Options& dense) {
  Shape shape = dense.in;
  shape.insert(shape.begin(), dense.out);
  const int64_t inputs = element_count(dense.in);
  return {.shape = shape, .file_shape = {dense.out, inputs}, .spread = weight_spread(dense.init, inputs, dense.out)};
}

}  // namespace

Conv2d::Conv2d(Module* parent, const std::string& name, const Options& options)
    : Module(parent, name),
      weight(this, "weight", weight_spec(options)),
      bias(options.bias ? this : nullptr, "bias",
           bias_spec(options.init, options.in * options.kernel.area(), options.out)),
      options_{options.stride, options.pad, options.act, options.pool} {}

Linear::Linear(Module* parent, const std::string& name, const Options& options)
    : Module(parent, name),
      weight(this, "weight", weight_spec(options)),
      bias(options.bias ? this : nullptr, "bias", bias_spec(options.init, element_count(options.in), options.out)),
      act_(options.act) {}

}  // namespace ringlet
