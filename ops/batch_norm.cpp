#include "kernels/backend.h"
#include "ops/checks.h"

namespace ringlet {
namespace {

void check_per_channel(const Op& op, const Tensor& values, std::string_view role, const Tensor& x, DType type) {
  op.expect(values, role, "C", type);
  if (values.size(0) == x.shape().back()) return;
  throw op.error("input {} has {} channels, but {} \"{}\" has {}", to_string(x.shape()), x.shape().back(), role,
                 values.name, values.size(0));
}

}  // namespace

// Each direction is a sum over this rank's rows, an exchange between the ranks, and a pass over the elements.
Tensor batch_norm(Context& cx, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                  const Tensor& running_variance, const Tensor& residual, const NormOptions& options) {
  Op op(cx, "batch_norm", {x, weight, bias, running_mean, running_variance, residual});
  op.expect(x, "the input", x.shape().size() == 2 ? "NC" : "NHWC");
  check_per_channel(op, weight, "the weight", x, x.type());
  check_per_channel(op, bias, "the bias", x, x.type());
  check_per_channel(op, running_mean, "the running mean", x, DType::f32);
  check_per_channel(op, running_variance, "the running variance", x, DType::f32);
  if (residual) op.expect(residual, "the residual");
  if (residual && residual.shape() != x.shape())
    throw op.error("the residual must be {}, not {}", to_string(x.shape()), to_string(residual.shape()));
  op.trace_as(traced::BatchNorm{options.epsilon});
  if (residual) op.trace_then("add", traced::Add{}, x.shape(), true);
  trace_activation(op, options.act, x.shape());

  const int64_t channels = x.shape().back();
  const bool learns = cx.training() && !options.frozen;
  const Tensor moments =
      learns ? cx.empty({int64_t{cx.rank_sum.ranks} * Norm::kRowsPerRank, channels}, DType::f32) : Tensor();
  const Norm norm{x.view(),
                  weight.view(),
                  bias.view(),
                  running_mean.view(),
                  running_variance.view(),
                  residual.view(),
                  options.act,
                  options.epsilon,
                  options.momentum,
                  moments.view(),
                  learns ? cx.step() : nullptr,
                  x.size(0)};
  const int64_t workspace = cx.backend().norm().workspace_bytes(norm.x);
  if (learns) {
    cx.backend().norm().measure(norm, cx.rank_sum.rank, cx.pool().workspace(workspace));
    cx.sum_over_ranks(norm.moments);
  }
  const Tensor y = cx.empty(x.shape());
  cx.backend().norm().normalize(norm, y.view(), cx.pool().workspace(workspace));

  // The closure holds what the views point at. Of the residual, backward asks only whether there was one.
  return op.finish(
      y, [=, held = std::vector{x, weight, bias, running_mean, running_variance, moments}](const Backward& grad) {
        const Tensor sums(grad.pool(), {NormGradients::kRows, channels}, DType::f32);
        const NormGradients gradients{y.view(),          grad.output(),     sums.view(),  grad.input(0),
                                      grad.f32_input(1), grad.f32_input(2), grad.input(5)};
        if (learns || gradients.dweight.wanted() || gradients.dbias.wanted())
          grad.backend().norm().sum_gradients(norm, gradients, grad.pool().workspace(workspace));
        if (!gradients.dx.wanted() && !gradients.dresidual.wanted()) return;
        if (learns) grad.sum_over_ranks(gradients.sums);
        grad.backend().norm().pass_gradients(norm, gradients, grad.pool().workspace(workspace));
      });
}

}  // namespace ringlet
