// The convolution for any shape: matrix products, with ReLU's gradient and the pool as steps of their own. What lies
// between the steps is stored for one chunk of images at a time.
#include "kernels/carver.h"
#include "kernels/cpu/blocking/parts.h"
#include "kernels/cpu/blocking/region.h"
#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/families.h"
#include "kernels/cpu/implicit_gemm/products.h"

namespace ringlet::cpu {
namespace {

constexpr int64_t kChunkFloats = 4 << 20;  // Of unpooled activations.

Parts chunks_of(const Conv& conv) {
  return {conv.in.n, ceil_div(kChunkFloats, conv.unpooled().pixel(1, 0, 0) * pitch_of(conv.filters))};
}

Conv largest_chunk(const Conv& conv) { return Chunk{chunks_of(conv)[0]}.of(conv); }

struct Scratch {
  View unpooled;
  View gated;
  void* reduction;
  void* products;

  Scratch(const Threads& threads, const Conv& chunk, Carver& memory)
      : unpooled(memory.matrix(chunk.pools() ? chunk.unpooled().pixels() : 0, chunk.filters)),
        gated(memory.matrix(is_relu(chunk.act) ? chunk.out().pixels() : 0, chunk.filters)),
        reduction(memory.take<std::byte>(
            reduce_kernels(threads)->workspace_bytes(Carver().matrix(chunk.out().pixels(), chunk.filters)))),
        products(memory.take<std::byte>(products::workspace_bytes(threads, chunk))) {}
};

int64_t workspace_bytes(const Threads& threads, const Conv& conv) {
  return bytes_for<Scratch>(threads, largest_chunk(conv));
}

void forward(const Threads& threads, const Conv& conv, const ConvViews& views, void* workspace) {
  Carver memory(workspace);
  const Scratch scratch(threads, largest_chunk(conv), memory);

  const Parts chunks = chunks_of(conv);
  for (int64_t i = 0; i < chunks.count(); ++i) {
    const Chunk chunk{chunks[i]};
    const Conv part = chunk.of(conv);
    const View y = chunk.of(views.y, conv.out());
    const View z = conv.pools() ? scratch.unpooled.some_rows(0, part.unpooled().pixels()) : y;
    products::forward(threads, part, {chunk.of(views.x, conv.in), views.w, views.bias}, z, scratch.products);
    if (conv.pools()) {
      pool_kernels(threads)->max_forward(part.max_pool(), z, y, chunk.of(winners_in(conv, views.saved), conv.out()));
    }
  }
}

void backward(const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
              void* workspace) {
  const auto& [dy, dx, dw, dbias] = gradients;
  Carver memory(workspace);
  const Scratch scratch(threads, largest_chunk(conv), memory);

  const Parts chunks = chunks_of(conv);
  for (int64_t i = 0; i < chunks.count(); ++i) {
    const Chunk chunk{chunks[i]};
    const Conv part = chunk.of(conv);
    const auto summed = [&](Slot slot) { return i == 0 ? slot : accumulate(slot.view); };
    // A window's winner is positive exactly where the pooled output is, so ReLU's gate and the bias's sum can come
    // before un-pooling, where there is less to do.
    View dz = chunk.of(dy, conv.out());
    if (is_relu(conv.act)) {
      const View gated = scratch.gated.some_rows(0, dz.rows);
      elementwise_kernels(threads)->relu_backward(chunk.of(views.y, conv.out()), dz, overwrite(gated));
      dz = gated;
    }
    if (dbias.wanted()) reduce_kernels(threads)->column_sums(dz, summed(dbias), scratch.reduction);
    if (conv.pools()) {
      const View winners = chunk.of(winners_in(conv, views.saved), conv.out());
      const View unpooled = scratch.unpooled.some_rows(0, part.unpooled().pixels());
      pool_kernels(threads)->max_backward(part.max_pool(), dz, winners, overwrite(unpooled));
      dz = unpooled;
    }
    if (dx.wanted()) {
      products::data_gradient(threads, part, dz, views.w, {chunk.of(dx.view, conv.in), dx.mode}, scratch.products);
    }
    if (dw.wanted()) {
      products::weight_gradient(threads, part, dz, chunk.of(views.x, conv.in), summed(dw), scratch.products);
    }
  }
}

}  // namespace

const ConvAlgorithm kImplicitGemm{"implicit_gemm", [](const Conv&, Pass) { return true; }, workspace_bytes, forward,
                                  backward};

}  // namespace ringlet::cpu
