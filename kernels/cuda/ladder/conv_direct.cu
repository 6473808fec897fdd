// y[n,p,q,f] = sum over r,s,c of x[n, p stride + r - pad, q stride + s - pad, c] w[f,r,s,c]
// The formula as it stands, with one thread for each output. Nothing is reused: every multiply-add needs two loads.
#include "kernels/cuda/ladder/grid.cuh"

namespace ringlet::cuda::ladder {
namespace {

constexpr int kSide = 16;

__global__ void direct_kernel(Conv conv, Grid<float> x, Grid<float> w, Grid<float> y) {
  const int pixel = blockIdx.x * kSide + threadIdx.y;
  const int filter = blockIdx.y * kSide + threadIdx.x;
  if (pixel >= y.rows) return;
  const Images out = conv.out();
  const int image = pixel / (out.h * out.w);
  const int top = vertical(conv.window).start(pixel / out.w % out.h);
  const int left = horizontal(conv.window).start(pixel % out.w);

  float sum = 0;
  for (int r = 0; r < conv.window.size.h; ++r) {
    for (int s = 0; s < conv.window.size.w; ++s) {
      if (!within(top + r, conv.in.h) || !within(left + s, conv.in.w)) continue;
      const int input = conv.in.pixel(image, top + r, left + s);
      const int tap = conv.weights().pixel(filter, r, s);
      for (int c = 0; c < x.cols; ++c) sum += x.load(input, c) * w.load(tap, c);
    }
  }
  y.store(pixel, filter, sum);
}

void run(const Device& device, const Conv& conv, const ConvViews& views, void* /*workspace*/) {
  direct_kernel<<<blocks_over(views.y, kSide), dim3(kSide, kSide), 0, device.stream>>>(
      conv, Grid<float>(views.x), Grid<float>(views.w), Grid<float>(views.y));
  check_launch("the direct convolution");
}

}  // namespace

const Kernel kDirect{.convolve = run};

}  // namespace ringlet::cuda::ladder
