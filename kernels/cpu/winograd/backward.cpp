// Both gradients at once, because they share the transform of dy.
#include <algorithm>
#include <bit>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/region.h"
#include "kernels/cpu/blocking/repeated.h"
#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/families.h"
#include "kernels/cpu/winograd/passes.h"

namespace ringlet::cpu::winograd {
namespace {

// The batch is cut into slices of images, each with sums of its own for dw and dbias, which are added in order at the
// end. How many depends on the shape alone, so the threads do not change the bits.
int64_t count_slices(const Tiling& tiling) {
  constexpr int64_t kMostSlices = 16;
  constexpr int64_t kLeastTiles = 256;              // In a slice, or adding up the slices would take too large a share.
  constexpr int64_t kMostFloats = 2 * 1024 * 1024;  // Of all slices' sums.
  const int64_t most =
      std::min({kMostSlices, tiling.conv.in.n, tiling.tiles() / kLeastTiles, kMostFloats / filter_floats(tiling)});
  return std::bit_floor<uint64_t>(std::max<int64_t>(most, 1));
}

// A job is a slice.
class Backward {
 public:
  Backward(const Threads& threads, const Tiling& tiling, Carver& memory)
      : threads_(threads),
        tiling_(tiling),
        slices_(count_slices(tiling)),
        crews_(threads, slices_ >= std::min(threads.count(), Crews::kEnoughJobs)),
        u_(Planes::by_panels(*tiling.method, tiling.conv.filters, tiling.conv.in.c, memory)),
        sums_(slices_, tiling, memory),
        buffers_(crews_.count(), tiling, memory) {}

  void run(const ConvViews& views, const ConvGradients& gradients) const {
    const Conv& conv = tiling_.conv;
    const int64_t panels = ceil_div(conv.filters, kPanel);
    if (gradients.dx.wanted()) {
      threads_.run(panels, [&](int64_t panel) { transform_filters(tiling_, panel * kPanel, views.w, u_); });
    }

    const Operands batch{
        views.x, {views.y, winners_in(conv, views.saved), gradients.dy}, gradients.dx, gradients.dw.wanted()};
    crews_.take_jobs(slices_, [&](int64_t slice, int crew) {
      const Buffers buffers = buffers_[crew];
      Sums sums = sums_[slice];
      std::fill_n(sums.dbias, pitch_of(conv.filters), 0.0F);
      const Span images = share_of(conv.in.n, slices_, slice);
      if (tiling_.fuses_pool()) {
        const int64_t each = tiling_.grid.area();
        run_tiles(tiling_, {images.begin * each, images.end * each}, batch, buffers, sums);
      } else {
        for_shares(images, chunk_limit(tiling_), 1, [&](Span some) { run_chunk({some}, batch, buffers, sums); });
      }
    });

    if (gradients.dbias.wanted()) finish_bias(gradients.dbias);
    if (gradients.dw.wanted()) finish_weights(gradients.dw);
  }

 private:
  struct Operands {
    View x;
    Output output;
    Slot dx;
    bool wants_dw;
  };

  struct Sums {
    Planes dw;
    float* dbias;
    bool started = false;

    Sums(const Tiling& tiling, Carver& memory)
        : dw(Planes::by_panels(*tiling.method, tiling.conv.filters, tiling.conv.in.c, memory)),
          dbias(memory.take<float>(pitch_of(tiling.conv.filters))) {}
  };

  struct Buffers {
    Planes z;
    Planes v;  // Later the points of dx.
    View gated;
    View unpooled;

    Buffers(const Tiling& tiling, Carver& memory)
        : z(Planes::by_rows(*tiling.method, block_rows(tiling), tiling.conv.filters, memory)),
          v(Planes::by_panels(*tiling.method, block_rows(tiling), tiling.conv.in.c, memory)),
          gated(chunk_buffer(tiling, tiling.out, memory)),
          unpooled(chunk_buffer(tiling, tiling.conv.unpooled(), memory)) {}
  };

  void run_tiles(const Tiling& tiling, Span all, const Operands& operands, const Buffers& buffers, Sums& sums) const {
    const int64_t channels = tiling.conv.in.c;
    const int64_t filters = tiling.conv.filters;
    for_shares(all, block_limit(tiling), kTileRows, [&](Span tiles) {
      crews_.split_channels(tiling, tiles, filters, [&](const Block& block) {
        transform_gradient(block, operands.output, buffers.z, sums.dbias);
      });
      if (operands.wants_dw) {
        crews_.split_channels(tiling, tiles, channels,
                              [&](const Block& block) { transform_input(block, operands.x, buffers.v); });
        crews_.split_points(tiling, {.a = buffers.z,
                                     .b = buffers.v,
                                     .c = sums.dw,
                                     .rows = filters,
                                     .cols = channels,
                                     .depth = tiles.size(),
                                     .transpose_a = true,
                                     .accumulate = sums.started});
        sums.started = true;
      }
      if (operands.dx.wanted()) {
        crews_.split_points(tiling, {buffers.z, u_, buffers.v, tiles.size(), channels, filters});
        crews_.split_channels(tiling, tiles, channels,
                              [&](const Block& block) { restore_input_gradient(block, buffers.v, operands.dx); });
      }
    });
  }

  // A window's winner is positive exactly where the pooled output is, so ReLU's gate can come before un-pooling.
  void run_chunk(Chunk chunk, const Operands& batch, const Buffers& buffers, Sums& sums) const {
    const Conv conv = chunk.of(tiling_.conv);
    const Images out = conv.out();
    View dy = chunk.of(batch.output.dy, out);
    if (is_relu(conv.act)) {
      const View gated = buffers.gated.some_rows(0, dy.rows);
      elementwise_kernels(crews_.crew())->relu_backward(chunk.of(batch.output.y, out), dy, overwrite(gated));
      dy = gated;
    }
    const Tiling plain(*tiling_.method, {conv.in, conv.filters, conv.window});
    const View unpooled = buffers.unpooled.some_rows(0, plain.out.pixels());
    pool_kernels(crews_.crew())
        ->max_backward(conv.max_pool(), dy, chunk.of(batch.output.winners, out), overwrite(unpooled));

    const Slot dx = batch.dx.wanted() ? Slot{chunk.of(batch.dx.view, conv.in), batch.dx.mode} : Slot{};
    run_tiles(plain, {0, plain.tiles()}, {chunk.of(batch.x, conv.in), {.dy = unpooled}, dx, batch.wants_dw}, buffers,
              sums);
  }

  void finish_bias(Slot dbias) const {
    float* total = dbias.view.row();
    if (!dbias.accumulates()) std::fill_n(total, dbias.view.pitch, 0.0F);
    for (int64_t slice = 0; slice < slices_; ++slice) {
      const float* part = sums_[slice].dbias;
      for (int64_t f = 0; f < dbias.view.cols; ++f) total[f] += part[f];
    }
  }

  void finish_weights(Slot dw) const {
    threads_.run(ceil_div(tiling_.conv.filters, kPanel), [&](int64_t panel) {
      for (int64_t slice = 0; slice < slices_; ++slice) {
        restore_filter_gradients(tiling_, panel * kPanel, sums_[slice].dw, slice == 0 ? dw : accumulate(dw.view));
      }
    });
  }

  Threads threads_;
  Tiling tiling_;
  int64_t slices_;
  Crews crews_;
  Planes u_;
  Repeated<Sums, Tiling> sums_;        // For each slice.
  Repeated<Buffers, Tiling> buffers_;  // For each crew.
};

}  // namespace

int64_t backward_bytes(const Threads& threads, const Tiling& tiling) { return bytes_for<Backward>(threads, tiling); }

void backward(const Threads& threads, const Tiling& tiling, const ConvViews& views, const ConvGradients& gradients,
              void* workspace) {
  Carver memory(workspace);
  Backward(threads, tiling, memory).run(views, gradients);
}

}  // namespace ringlet::cpu::winograd
