// The convolution for any shape: matrix products, with ReLU's gradient and the pool as steps of their own. What lies
// between the steps is stored for one chunk of images at a time.
#include <algorithm>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/implicit_gemm/products.h"

namespace ringlet::cpu {
namespace {

constexpr int64_t kChunkFloats = 4 << 20;  // Of unpooled activations.

Conv with_images(Conv conv, int64_t count) {
  conv.in.n = count;
  return conv;
}

Conv chunk_of(const Conv& conv) {
  const int64_t floats = conv.unpooled().pixel(1, 0, 0) * pitch_of(conv.filters);
  const int64_t chunks = ceil_div(conv.in.n, ceil_div(kChunkFloats, floats));
  return with_images(conv, ceil_div(conv.in.n, chunks));
}

// The rows of some images of a batch.
View images_of(View view, const Images& shape, int64_t first, int64_t count) {
  return view.some_rows(shape.pixel(first, 0, 0), shape.pixel(count, 0, 0));
}

struct Scratch {
  View unpooled;
  View gated;
  void* reduction;
  void* products;

  Scratch(const Threads& threads, const Conv& chunk, Carver& memory)
      : unpooled(memory.matrix(chunk.pools() ? chunk.unpooled().pixels() : 0, chunk.filters)),
        gated(memory.matrix(chunk.act == Act::relu ? chunk.out().pixels() : 0, chunk.filters)),
        reduction(memory.take<std::byte>(
            CpuBackend(threads.count()).reduction_bytes(Carver().matrix(chunk.out().pixels(), chunk.filters)))),
        products(memory.take<std::byte>(products::workspace_bytes(threads, chunk))) {}
};

int64_t workspace_bytes(const Threads& threads, const Conv& conv) {
  return bytes_for<Scratch>(threads, chunk_of(conv));
}

void forward(const Threads& threads, const Conv& conv, const ConvViews& views, void* workspace) {
  const Conv chunk = chunk_of(conv);
  CpuBackend backend(threads.count());
  Carver memory(workspace);
  const Scratch scratch(threads, chunk, memory);

  for (int64_t first = 0; first < conv.in.n; first += chunk.in.n) {
    const int64_t count = std::min(chunk.in.n, conv.in.n - first);
    const Conv part = with_images(conv, count);
    const View y = images_of(views.y, conv.out(), first, count);
    const View z = conv.pools() ? images_of(scratch.unpooled, conv.unpooled(), 0, count) : y;
    products::forward(threads, part, {images_of(views.x, conv.in, first, count), views.w, views.bias}, z,
                      scratch.products);
    if (conv.pools()) {
      backend.max_pool_forward(part.max_pool(), z, y,
                               images_of(winners_in(conv, views.saved), conv.out(), first, count));
    }
  }
}

void backward(const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
              void* workspace) {
  const auto& [dy, dx, dw, dbias] = gradients;
  const Conv chunk = chunk_of(conv);
  CpuBackend backend(threads.count());
  Carver memory(workspace);
  const Scratch scratch(threads, chunk, memory);

  for (int64_t first = 0; first < conv.in.n; first += chunk.in.n) {
    const int64_t count = std::min(chunk.in.n, conv.in.n - first);
    const Conv part = with_images(conv, count);
    const auto summed = [&](Slot slot) { return first == 0 ? slot : accumulate(slot.view); };
    // A window's winner is positive exactly where the pooled output is, so ReLU's gate and the bias's sum can come
    // before un-pooling, where there is less to do.
    View dz = images_of(dy, conv.out(), first, count);
    if (conv.act == Act::relu) {
      const View gated = images_of(scratch.gated, conv.out(), 0, count);
      backend.relu_backward(images_of(views.y, conv.out(), first, count), dz, overwrite(gated));
      dz = gated;
    }
    if (dbias.wanted()) backend.column_sums(dz, summed(dbias), scratch.reduction);
    if (conv.pools()) {
      const View winners = images_of(winners_in(conv, views.saved), conv.out(), first, count);
      const View unpooled = images_of(scratch.unpooled, conv.unpooled(), 0, count);
      backend.max_pool_backward(part.max_pool(), dz, winners, overwrite(unpooled));
      dz = unpooled;
    }
    if (dx.wanted()) {
      products::data_gradient(threads, part, dz, views.w, {images_of(dx.view, conv.in, first, count), dx.mode},
                              scratch.products);
    }
    if (dw.wanted()) {
      products::weight_gradient(threads, part, dz, images_of(views.x, conv.in, first, count), summed(dw),
                                scratch.products);
    }
  }
}

}  // namespace

const ConvAlgorithm kImplicitGemm{"implicit_gemm", [](const Conv&, Pass) { return true; }, workspace_bytes, forward,
                                  backward};

}  // namespace ringlet::cpu
