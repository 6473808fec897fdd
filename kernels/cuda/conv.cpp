// A convolution layer from its kernels. Bias and ReLU are in the product's epilogue; the max-pool is its own kernel.
#include <algorithm>

#include "kernels/cuda/launch.h"

namespace ringlet::cuda {
namespace {

View matrix_for(const Images& images, Carver& carver, DType type = DType::f32) {
  return carver.matrix(images.pixels(), images.c, type);
}

View saved_winners(const Conv& conv, void* saved) {
  Carver carver(saved);
  return matrix_for(conv.out(), carver, DType::u8);
}

struct Workspace {
  View z;  // The output before pooling, and in backward the gradient before the activation.
  void* partial_sums;

  Workspace(const Device& device, const Conv& conv, Carver& carver) {
    if (conv.pools() || conv.act != Act::none) z = matrix_for(conv.unpooled(), carver);
    const View z_sizes{.rows = conv.unpooled().pixels(), .cols = conv.filters, .pitch = pitch_of(conv.filters)};
    partial_sums = carver.take<std::byte>(std::max(conv_pass_bytes(device, conv), column_sums_bytes(device, z_sizes)));
  }
};

}  // namespace

ConvBytes conv_bytes(const Device& device, const Conv& conv) {
  return {.workspace = bytes_for<Workspace>(device, conv),
          .saved = conv.pools() ? saved_winners(conv, nullptr).bytes() : 0};
}

void conv_forward(const Device& device, const Conv& conv, const ConvViews& views, void* workspace) {
  Carver carver(workspace);
  const Workspace work(device, conv, carver);
  convolve(device, conv, views.x, views.w, views.bias, conv.pools() ? work.z : views.y, work.partial_sums);
  if (conv.pools()) max_pool_forward(device, conv.max_pool(), work.z, views.y, saved_winners(conv, views.saved));
}

void conv_backward(const Device& device, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                   void* workspace) {
  Carver carver(workspace);
  const Workspace work(device, conv, carver);
  const View relu_y = conv.act == Act::relu ? views.y : View{};
  if (conv.pools()) {
    max_pool_backward(device, conv.max_pool(), gradients.dy, saved_winners(conv, views.saved), relu_y,
                      overwrite(work.z));
  } else if (relu_y) {
    relu_backward(device, relu_y, gradients.dy, overwrite(work.z));
  }

  const View dz = work.z ? work.z : gradients.dy;
  if (gradients.dbias.wanted()) column_sums(device, dz, gradients.dbias, work.partial_sums);
  if (gradients.dw.wanted()) conv_weight_gradient(device, conv, dz, views.x, gradients.dw, work.partial_sums);
  if (gradients.dx.wanted()) conv_data_gradient(device, conv, dz, views.w, gradients.dx, work.partial_sums);
}

}  // namespace ringlet::cuda
