// A convolution layer from its kernels. Those for narrow layers do all of it, unless it has a pool other than 2 x 2.
// The general products have bias, ReLU and that one pool in their epilogue, and go backward from a stored dz.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cuda/conv/halo/launch.h"
#include "kernels/cuda/conv/passes.h"
#include "kernels/cuda/launch.h"
#include "kernels/reduce.h"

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
                  halo::conv_bytes(device, product_alone(conv)), reduce_kernels(device)->workspace_bytes(z_sizes)}));
  }
};

struct CudaConv final : OnDevice<ConvKernels> {
  using OnDevice::OnDevice;

  ConvBytes bytes(const Conv& conv) const override {
    return {.workspace = bytes_for<Workspace>(device_, conv), .saved = winners_in(conv, nullptr).bytes()};
  }

  void forward(const Conv& conv, const ConvViews& views, void* workspace) override {
    const View winners = winners_in(conv, views.saved);
    if (halo::takes_forward(device_, conv, views)) return halo::conv_forward(device_, conv, views, winners);

    Carver carver(workspace);
    const Workspace work(device_, conv, carver);
    if (!conv.pools() || fuses_pool(device_, conv)) {
      return convolve(device_, conv, views.x, views.w, views.bias, views.y, winners, work.partial_sums);
    }
    const ConvViews unpooled{views.x, views.w, views.bias, work.z};
    if (halo::takes_forward(device_, without_pool(conv), unpooled)) {
      halo::conv_forward(device_, without_pool(conv), unpooled, {});
    } else {
      convolve(device_, conv, views.x, views.w, views.bias, work.z, {}, work.partial_sums);
    }
    pool_kernels(device_)->max_forward(conv.max_pool(), work.z, views.y, winners);
  }

  void backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients, void* workspace) override {
    Carver carver(workspace);
    const Workspace work(device_, conv, carver);
    const View winners = winners_in(conv, views.saved);
    if (halo::takes_backward(device_, conv, views, gradients)) {
      return halo::conv_backward(device_, conv, views, winners, gradients, work.partial_sums);
    }

    const View dz = work.z ? work.z : gradients.dy;
    if (work.z) {
      conv_output_gradient(device_, conv, views.y, winners, gradients.dy, dz, gradients.dbias, work.partial_sums);
    } else if (gradients.dbias.wanted()) {
      reduce_kernels(device_)->column_sums(dz, gradients.dbias, work.partial_sums);
    }
    const ConvGradients rest{dz, gradients.dx, gradients.dw};
    if (halo::takes_backward(device_, product_alone(conv), views, rest)) {
      return halo::conv_backward(device_, product_alone(conv), views, {}, rest, work.partial_sums);
    }
    if (gradients.dw.wanted()) conv_weight_gradient(device_, conv, dz, views.x, gradients.dw, work.partial_sums);
    if (gradients.dx.wanted()) conv_data_gradient(device_, conv, dz, views.w, gradients.dx, work.partial_sums);
  }
};

}  // namespace

std::unique_ptr<ConvKernels> conv_kernels(const Device& device) { return std::make_unique<CudaConv>(device); }

}  // namespace ringlet::cuda
