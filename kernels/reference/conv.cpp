#include "kernels/carver.h"
#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

// z[n,p,q,f] = act(bias[f] + sum over r,s,c of x[n, p stride + r - pad, q stride + s - pad, c] w[f,r,s,c])
void correlate(const Conv& conv, const ConvViews& views, View z) {
  const Window& window = conv.window;
  define(overwrite(z), conv.unpooled(), [&](int64_t n, int64_t p, int64_t q, int64_t f) {
    const double sum = sum_over({0, window.size.h}, {0, window.size.w}, [&](int64_t r, int64_t s) {
      const int64_t y = p * window.stride.h + r - window.pad.h;
      const int64_t x = q * window.stride.w + s - window.pad.w;
      if (!within(y, conv.in.h) || !within(x, conv.in.w)) return 0.0;
      return sum_over(conv.in.c, [&](int64_t c) {
        return at(views.x, conv.in.pixel(n, y, x), c) * at(views.w, conv.weights().pixel(f, r, s), c);
      });
    });
    return activate(conv.act, sum + (views.bias ? at(views.bias, 0, f) : 0));
  });
}

// lab: conv_backward
// dx[n,y,x,c] = sum of dz[n,p,q,f] w[f,r,s,c] over the positions (p,q) whose tap (r,s) lies on (y,x)
void data_gradient(const Conv& conv, View w, View dz, Slot dx) {
  const Window& window = conv.window;
  const Images out = conv.unpooled();
  define(dx, conv.in, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
    const Span rows = windows_covering(y, window.size.h, window.stride.h, window.pad.h, out.h);
    const Span cols = windows_covering(x, window.size.w, window.stride.w, window.pad.w, out.w);
    return sum_over(rows, cols, [&](int64_t p, int64_t q) {
      const int64_t r = y + window.pad.h - p * window.stride.h;
      const int64_t s = x + window.pad.w - q * window.stride.w;
      return sum_over(conv.filters, [&](int64_t f) {
        return at(dz, out.pixel(n, p, q), f) * at(w, conv.weights().pixel(f, r, s), c);
      });
    });
  });
}

// dw[f,r,s,c] = sum over n,p,q of dz[n,p,q,f] x[n, p stride + r - pad, q stride + s - pad, c]
void weight_gradient(const Conv& conv, View input, View dz, Slot dw) {
  const Window& window = conv.window;
  const Images out = conv.unpooled();
  define(dw, conv.weights(), [&](int64_t f, int64_t r, int64_t s, int64_t c) {
    return sum_over({0, out.h}, {0, out.w}, [&](int64_t p, int64_t q) {
      const int64_t y = p * window.stride.h + r - window.pad.h;
      const int64_t x = q * window.stride.w + s - window.pad.w;
      if (!within(y, conv.in.h) || !within(x, conv.in.w)) return 0.0;
      return sum_over(out.n,
                      [&](int64_t n) { return at(dz, out.pixel(n, p, q), f) * at(input, conv.in.pixel(n, y, x), c); });
    });
  });
}
// end of lab

// Nothing is fused here: the activations before pooling are saved whole, with the pool's winners.
struct Saved {
  View z;
  View winners;

  Saved(const Conv& conv, DType type, Carver& memory)
      : z(memory.matrix(conv.unpooled().pixels(), conv.filters, type)),
        winners(memory.matrix(conv.out().pixels(), conv.filters, DType::u8)) {}
};

struct ReferenceConv final : ConvKernels {
  explicit ReferenceConv(DType storage) : storage_(storage) {}

  ConvBytes bytes(const Conv& conv) const override {
    Carver memory;
    const Saved saved(conv, storage_, memory);
    return {.workspace = saved.z.bytes(), .saved = memory.used()};
  }

  void forward(const Conv& conv, const ConvViews& views, void* /*workspace*/) override {
    Carver memory(views.saved);
    const Saved saved(conv, storage_, memory);
    correlate(conv, views, saved.z);
    if (conv.pools()) {
      pool_kernels()->max_forward(conv.max_pool(), saved.z, views.y, saved.winners);
    } else {
      elementwise_kernels()->convert(saved.z, views.y);
    }
  }

  void backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients, void* workspace) override {
    Carver memory(views.saved);
    const Saved saved(conv, storage_, memory);
    const View dz = Carver(workspace).matrix(saved.z.rows, saved.z.cols, storage_);
    if (conv.pools()) {
      pool_kernels()->max_backward(conv.max_pool(), gradients.dy, saved.winners, overwrite(dz));
    } else {
      elementwise_kernels()->convert(gradients.dy, dz);
    }
    if (is_relu(conv.act)) elementwise_kernels()->relu_backward(saved.z, dz, overwrite(dz));

    data_gradient(conv, views.w, dz, gradients.dx);
    weight_gradient(conv, views.x, dz, gradients.dw);
    reduce_kernels()->column_sums(dz, gradients.dbias, nullptr);
  }

  DType storage_;
};

}  // namespace

std::unique_ptr<ConvKernels> conv_kernels(DType storage) { return std::make_unique<ReferenceConv>(storage); }

}  // namespace ringlet::reference
