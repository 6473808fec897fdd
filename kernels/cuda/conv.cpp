// A convolution layer from its kernels. Bias, ReLU and a 2 x 2 max-pool are in the product's epilogue; any other
// pool is a kernel of its own.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cuda/first_layer/launch.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda {
namespace {

// ConvViews::saved: a byte for each element of y, or nothing without a pool.
View winners_in(const Conv& conv, void* saved) {
  return conv.pools() ? Carver(saved).matrix(conv.out().pixels(), conv.filters, DType::u8) : View{};
}

struct Workspace {
  View z;  // The output before pooling, and in backward the gradient before the activation.
  void* partial_sums;

  Workspace(const Device& device, const Conv& conv, Carver& carver) {
    const View z_sizes = Carver().matrix(conv.unpooled().pixels(), conv.filters, device.storage());
    if (conv.pools() || conv.act != Act::none) z = carver.matrix(z_sizes.rows, z_sizes.cols, z_sizes.type);
    partial_sums =
        carver.take<std::byte>(std::max({conv_pass_bytes(device, conv), first_layer::conv_pass_bytes(device, conv),
                                         column_sums_bytes(device, z_sizes)}));
  }
};

}  // namespace

ConvBytes conv_bytes(const Device& device, const Conv& conv) {
  return {.workspace = bytes_for<Workspace>(device, conv), .saved = winners_in(conv, nullptr).bytes()};
}

void conv_forward(const Device& device, const Conv& conv, const ConvViews& views, void* workspace) {
  Carver carver(workspace);
  const Workspace work(device, conv, carver);
  const View winners = winners_in(conv, views.saved);
  const bool pools_apart = conv.pools() && !fuses_pool(device, conv);
  const View out = pools_apart ? work.z : views.y;
  const View fused_winners = pools_apart ? View{} : winners;
  if (first_layer::takes(device, conv, views.x)) {
    first_layer::convolve(device, conv, views.x, views.w, views.bias, out, fused_winners);
  } else {
    convolve(device, conv, views.x, views.w, views.bias, out, fused_winners, work.partial_sums);
  }
  if (pools_apart) max_pool_forward(device, conv.max_pool(), work.z, views.y, winners);
}

void conv_backward(const Device& device, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                   void* workspace) {
  Carver carver(workspace);
  const Workspace work(device, conv, carver);
  const View dz = work.z ? work.z : gradients.dy;
  if (work.z) {
    const View winners = winners_in(conv, views.saved);
    conv_output_gradient(device, conv, views.y, winners, gradients.dy, dz, gradients.dbias, work.partial_sums);
  } else if (gradients.dbias.wanted()) {
    column_sums(device, dz, gradients.dbias, work.partial_sums);
  }
  if (gradients.dw.wanted()) {
    const auto pass =
        first_layer::takes(device, conv, views.x, dz) ? first_layer::conv_weight_gradient : conv_weight_gradient;
    pass(device, conv, dz, views.x, gradients.dw, work.partial_sums);
  }
  if (gradients.dx.wanted()) conv_data_gradient(device, conv, dz, views.w, gradients.dx, work.partial_sums);
}

}  // namespace ringlet::cuda
