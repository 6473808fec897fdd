// Convolution, ReLU and pooling, a chunk of images at a time: what lies between them stays in cache, and the unpooled
// activations are never stored. Forward saves only the pool's winners.
#include <algorithm>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/implicit_gemm.h"

namespace ringlet::cpu {
namespace {

constexpr int64_t kChunkFloats = 512 * 1024;  // Of input and output together.

Conv with_images(Conv conv, int64_t count) {
  conv.in.n = count;
  return conv;
}

Conv chunk_of(const Conv& conv) {
  const Conv one = with_images(conv, 1);
  const int64_t floats = one.in.pixels() * pitch_of(conv.in.c) + one.unpooled().pixels() * pitch_of(conv.filters);
  const int64_t chunks = ceil_div(conv.in.n, ceil_div(kChunkFloats, floats));
  return with_images(conv, ceil_div(conv.in.n, chunks));
}

// The rows of some images of a batch.
View images_of(View view, const Images& shape, int64_t first, int64_t count) {
  return view.some_rows(shape.pixel(first, 0, 0), shape.pixel(count, 0, 0));
}

View room_for_unpooled(const Conv& chunk, Carver& memory) {
  return memory.matrix(chunk.pools() ? chunk.unpooled().pixels() : 0, chunk.filters);
}

struct ForwardScratch {
  ConvForward product;
  View z;

  ForwardScratch(const Conv& chunk, Carver& memory) : product(chunk, memory), z(room_for_unpooled(chunk, memory)) {}
};

struct BackwardScratch {
  ConvDataGradient data;
  ConvWeightGradient weights;
  View gated;
  View dz;
  void* reduction;

  BackwardScratch(const Conv& chunk, const Backend& backend, Carver& memory)
      : data(chunk, memory),
        weights(chunk, memory),
        gated(memory.matrix(chunk.out().pixels(), chunk.filters)),
        dz(room_for_unpooled(chunk, memory)),
        reduction(memory.take<std::byte>(backend.reduction_bytes(gated))) {}
};

int64_t workspace_bytes(const Threads& threads, const Conv& conv) {
  const Conv chunk = chunk_of(conv);
  return std::max(bytes_for<ForwardScratch>(chunk), bytes_for<BackwardScratch>(chunk, CpuBackend(threads.count())));
}

void forward(const Threads& threads, const Conv& conv, const ConvViews& views, void* workspace) {
  const Conv chunk = chunk_of(conv);
  CpuBackend backend(threads.count());
  Carver memory(workspace);
  ForwardScratch scratch(chunk, memory);
  scratch.product.begin(threads, views.w);

  for (int64_t first = 0; first < conv.in.n; first += chunk.in.n) {
    const int64_t count = std::min(chunk.in.n, conv.in.n - first);
    const View y = images_of(views.y, conv.out(), first, count);
    const View z = conv.pools() ? images_of(scratch.z, conv.unpooled(), 0, count) : y;
    scratch.product.run(threads, images_of(views.x, conv.in, first, count), views.bias, z);
    if (conv.pools()) {
      const View winners = images_of(winners_in(conv, views.saved), conv.out(), first, count);
      backend.max_pool_forward(with_images(conv, count).max_pool(), z, y, winners);
    }
  }
}

void backward(const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
              void* workspace) {
  const auto& [dy, dx, dw, dbias] = gradients;
  const Conv chunk = chunk_of(conv);
  CpuBackend backend(threads.count());
  Carver memory(workspace);
  BackwardScratch scratch(chunk, backend, memory);
  if (dx.wanted()) scratch.data.begin(threads, views.w);
  if (dw.wanted()) scratch.weights.begin();

  for (int64_t first = 0; first < conv.in.n; first += chunk.in.n) {
    const int64_t count = std::min(chunk.in.n, conv.in.n - first);
    // A window's winner is positive exactly where the pooled output is, so ReLU's gate and the bias's sum can come
    // before un-pooling, where there is less to do.
    View dz = images_of(dy, conv.out(), first, count);
    if (conv.act == Act::relu) {
      const View gated = images_of(scratch.gated, conv.out(), 0, count);
      backend.relu_backward(images_of(views.y, conv.out(), first, count), dz, overwrite(gated));
      dz = gated;
    }
    if (dbias.wanted()) backend.column_sums(dz, first == 0 ? dbias : accumulate(dbias.view), scratch.reduction);
    if (conv.pools()) {
      const View winners = images_of(winners_in(conv, views.saved), conv.out(), first, count);
      const View unpooled = images_of(scratch.dz, conv.unpooled(), 0, count);
      backend.max_pool_backward(with_images(conv, count).max_pool(), dz, winners, overwrite(unpooled));
      dz = unpooled;
    }
    if (dx.wanted()) scratch.data.run(threads, dz, {images_of(dx.view, conv.in, first, count), dx.mode});
    if (dw.wanted()) scratch.weights.run(threads, images_of(views.x, conv.in, first, count), dz);
  }
  if (dw.wanted()) scratch.weights.finish(threads, dw);
}

}  // namespace

const ConvAlgorithm kImplicitGemm{"implicit_gemm", [](const Conv&, Pass) { return true; }, workspace_bytes, forward,
                                  backward};

}  // namespace ringlet::cpu
