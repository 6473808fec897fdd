#include "kernels/cuda/conv/halo/launch.h"
#include "kernels/cuda/conv/passes.h"

#include "kernels/cuda/conv/halo/passes.h"

namespace ringlet::cuda::halo {
namespace {

constexpr int64_t kLongestWindow = 16;  // Also the longest stride and padding.
constexpr int64_t kNarrowestImage = 8;  // Half a tile.

bool is_narrow(const Device& device, const Conv& conv) {
  const auto is_short = [](Extent extent) { return std::max(extent.h, extent.w) <= kLongestWindow; };
  const auto [size, stride, pad] = conv.window;
  return device.storage() == DType::bf16 && std::max(conv.in.c, conv.filters) <= kMostChannels &&
         pitch_of(conv.filters) % 8 == 0 && (is_first_layer(conv) || stride == 1) && is_short(size) &&
         is_short(stride) && is_short(pad) && conv.unpooled().w >= kNarrowestImage &&
         (!conv.pools() || pools_squares(conv));
}

bool are_aligned(std::initializer_list<View> views) {
  return std::ranges::all_of(views, [](View view) { return reinterpret_cast<uintptr_t>(view.data) % 16 == 0; });
}

}  // namespace

bool takes_forward(const Device& device, const Conv& conv, const ConvViews& views) {
  return is_narrow(device, conv) && are_aligned({views.x, views.w, views.bias, views.y}) && fits_forward(device, conv);
}

// Only our own forward pass marks the closed ReLUs among the winners. A first layer's dx is too narrow for a vector.
bool takes_backward(const Device& device, const Conv& conv, const ConvViews& views, const ConvGradients& gradients) {
  return takes_forward(device, conv, views) && are_aligned({gradients.dy, gradients.dx.view}) &&
         fits_weight_gradient(device, conv) &&
         (!gradients.dx.wanted() || (!is_first_layer(conv) && fits_data_gradient(device, conv)));
}

int64_t conv_bytes(const Device& device, const Conv& conv) {
  return is_narrow(device, conv) ? weight_gradient_bytes(device, conv) : 0;
}

void conv_backward(const Device& device, const Conv& conv, const ConvViews& views, View winners,
                   const ConvGradients& gradients, void* workspace) {
  const OutputGradient from{gradients.dy, views.y, winners};
  if (gradients.dw.wanted() || gradients.dbias.wanted()) {
    weight_gradient(device, conv, from, views.x, gradients.dw, gradients.dbias, workspace);
  }
  if (gradients.dx.wanted()) data_gradient(device, conv, from, views.w, gradients.dx);
}

}  // namespace ringlet::cuda::halo
