// A convolution layer from its kernels. Those for narrow layers do all of it, unless it has a pool other than 2 x 2.
// The general products have bias, ReLU and that one pool in their epilogue, and go backward from a stored dz.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cuda/conv/halo/launch.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda {
namespace {

// ConvViews::saved: a byte for each element of y, or nothing without a pool.
View winners_in(const Conv& conv, void* saved) {
  return conv.pools() ? Carver(saved).matrix(conv.out().pixels(), conv.filters, DType::u8) : View{};
}

Conv without_pool(const Conv& conv) { return {conv.in, conv.filters, conv.window, conv.act}; }
Conv product_alone(const Conv& conv) { return {conv.in, conv.filters, conv.window}; }

struct Workspace {
  View z;  // The output before pooling, and in backward the gradient before the activation.
  void* partial_sums;

  Workspace(const Device& device, const Conv& conv, Carver& carver) {
    const View z_sizes = Carver().matrix(conv.unpooled().pixels(), conv.filters, device.storage());
    if (conv.pools() || conv.act != Act::none) z = carver.matrix(z_sizes.rows, z_sizes.cols, z_sizes.type);
    partial_sums = carver.take<std::byte>(
        std::max({conv_pass_bytes(device, conv), halo::conv_bytes(device, conv),
                  halo::conv_bytes(device, product_alone(conv)), column_sums_bytes(device, z_sizes)}));
  }
};

}  // namespace

ConvBytes conv_bytes(const Device& device, const Conv& conv) {
  return {.workspace = bytes_for<Workspace>(device, conv), .saved = winners_in(conv, nullptr).bytes()};
}

void conv_forward(const Device& device, const Conv& conv, const ConvViews& views, void* workspace) {
  const View winners = winners_in(conv, views.saved);
  if (halo::takes_forward(device, conv, views)) return halo::conv_forward(device, conv, views, winners);

  Carver carver(workspace);
  const Workspace work(device, conv, carver);
  if (!conv.pools() || fuses_pool(device, conv)) {
    return convolve(device, conv, views.x, views.w, views.bias, views.y, winners, work.partial_sums);
  }
  const ConvViews unpooled{views.x, views.w, views.bias, work.z};
  if (halo::takes_forward(device, without_pool(conv), unpooled)) {
    halo::conv_forward(device, without_pool(conv), unpooled, {});
  } else {
    convolve(device, conv, views.x, views.w, views.bias, work.z, {}, work.partial_sums);
  }
  max_pool_forward(device, conv.max_pool(), work.z, views.y, winners);
}

void conv_backward(const Device& device, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                   void* workspace) {
  Carver carver(workspace);
  const Workspace work(device, conv, carver);
  const View winners = winners_in(conv, views.saved);
  if (halo::takes_backward(device, conv, views, gradients)) {
    return halo::conv_backward(device, conv, views, winners, gradients, work.partial_sums);
  }

  const View dz = work.z ? work.z : gradients.dy;
  if (work.z) {
    conv_output_gradient(device, conv, views.y, winners, gradients.dy, dz, gradients.dbias, work.partial_sums);
  } else if (gradients.dbias.wanted()) {
    column_sums(device, dz, gradients.dbias, work.partial_sums);
  }
  const ConvGradients rest{dz, gradients.dx, gradients.dw};
  if (halo::takes_backward(device, product_alone(conv), views, rest)) {
    return halo::conv_backward(device, product_alone(conv), views, {}, rest, work.partial_sums);
  }
  if (gradients.dw.wanted()) conv_weight_gradient(device, conv, dz, views.x, gradients.dw, work.partial_sums);
  if (gradients.dx.wanted()) conv_data_gradient(device, conv, dz, views.w, gradients.dx, work.partial_sums);
}

}  // namespace ringlet::cuda
