#include <cmath>

#include "engine/parameters.h"
#include "ops/layers.h"

namespace ringlet {
namespace {

Conv2d::Options bare(Conv2d::Options options) {
  options.act = Act::none;
  options.bias = false;
  return options;
}

// Replaces each value by change(value, channel), where the channels are the first dimension.
void rewrite(const Parameter& parameter, const std::function<double(double, int64_t)>& change) {
  const std::vector<float> old = parameter.exact.download();
  const int64_t per_channel = std::ssize(old) / parameter.spec.shape[0];
  assign(parameter, [&](int64_t first, const Shape& shape) {
    std::vector<float> values(element_count(shape));
    for (int64_t i = first; float& value : values) {
      value = static_cast<float>(change(old[i], i / per_channel));
      ++i;
    }
    return values;
  });
}

}  // namespace

BatchNorm::BatchNorm(Module* parent, const std::string& name, const Options& options)
    : Module(parent, name),
      weight(this, "weight", {.shape = {options.channels}, .centre = 1}),
      bias(this, "bias", {.shape = {options.channels}}),
      running_mean(this, "running_mean", {.shape = {options.channels}, .statistic = true}),
      running_var(this, "running_var", {.shape = {options.channels}, .centre = 1, .statistic = true}),
      options_(options) {}

Tensor BatchNorm::operator()(Context& cx, const Tensor& x, const Tensor& residual) {
  return batch_norm(cx, x, weight.value, bias.value, running_mean.value, running_var.value, residual,
                    {options_.act, options_.epsilon, options_.momentum, !learns()});
}

ConvNorm::ConvNorm(Module* parent, const std::string& conv_name, const std::string& norm_name,
                   const Conv2d::Options& options)
    : Module(parent, ""), conv(this, conv_name, bare(options)), norm(this, norm_name, {options.out, options.act}) {}

// A residual takes a pass of its own anyway, and then the batch norm's does it all.
Tensor ConvNorm::operator()(Context& cx, const Tensor& x, const Tensor& residual) {
  if (!folded_ || residual) return norm(cx, conv(cx, x), residual);
  return conv2d(cx, x, conv.weight.value, norm.bias.value,
                {conv.options_.stride, conv.options_.pad, norm.options_.act});
}

// The filters take the batch norm's scale, which leaves it a bias to add. A negative scale would not pass a max-pool.
void ConvNorm::fold() {
  if (conv.options_.pool.window != Extent()) return;
  const std::vector<float> weight = norm.weight.exact.download();
  const std::vector<float> mean = norm.running_mean.exact.download();
  const std::vector<float> variance = norm.running_var.exact.download();
  const double epsilon = norm.options_.epsilon;
  const auto scale = [&](int64_t c) { return weight[c] / std::sqrt(variance[c] + epsilon); };
  rewrite(conv.weight, [&](double value, int64_t c) { return value * scale(c); });
  rewrite(norm.bias, [&](double value, int64_t c) { return value - mean[c] * scale(c); });
  rewrite(norm.weight, [](double, int64_t) { return 1; });
  rewrite(norm.running_mean, [](double, int64_t) { return 0; });
  rewrite(norm.running_var, [&](double, int64_t) { return 1 - epsilon; });
  folded_ = true;
}

}  // namespace ringlet
