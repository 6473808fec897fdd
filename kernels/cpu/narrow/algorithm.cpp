// Convolution of grey and colour images. A filter has few taps, so what surrounds the products weighs as much as they
// do. A thread therefore takes a band of rows through every step while it is in cache: padding, product, bias, ReLU
// and pool. The unpooled activations are never stored. Bound by multiply-adds, and by memory traffic without a pool.
//
// With `corners` the places of the windows in the padded band and `taps` the places within a window,
//   z[pixel, filter] = sum over taps of band[corners[pixel] + taps[tap]] w[tap, filter]
//   dw[tap, filter] = sum over pixels of band[taps[tap] + corners[pixel]] dz[pixel, filter]
// so one register tile serves both passes, with the two tables exchanged.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/group_sums.h"
#include "kernels/cpu/blocking/repeated.h"
#include "kernels/cpu/narrow/bands.h"
#include "kernels/cpu/pool.h"

namespace ringlet::cpu {
namespace narrow {
namespace {

constexpr int64_t kForwardPixels = 4096;  // In a band. Neighbours compute the rows under both their pools twice.
constexpr int64_t kBackwardPixels = 256;  // In a band, so that a panel of dz stays in the L1 cache.

struct ForwardScratch {
  float* x;
  View z;  // A ring of as many rows as a pool covers.

  ForwardScratch(const Bands& bands, Carver& memory)
      : x(memory.take<float>(bands.padded.pixels() * bands.conv.in.c)),
        z(memory.matrix(bands.conv.pool.size.h * bands.unpooled.cols.size(), bands.conv.filters)) {}
};

// A task is a band.
class Forward {
 public:
  Forward(const Threads& threads, const Conv& conv, Carver& memory)
      : bands_(conv, kForwardPixels, memory),
        packed_(memory.take<float>(bands_.panels * panel_floats())),
        scratch_(threads.count(), bands_, memory) {}

  void run(const Threads& threads, const ConvViews& views) const {
    bands_.fill_tables();
    pack(views.w, views.bias);
    threads.run_numbered(bands_.count(),
                         [&](int64_t index, int thread) { run_band(bands_.band(index), views, scratch_[thread]); });
  }

 private:
  int64_t panel_floats() const { return (1 + bands_.taps) * bands_.panel_width; }

  // A panel is a row of biases, and then a row for each tap.
  void pack(View w, View bias) const {
    const int64_t width = bands_.panel_width;
    std::fill_n(packed_, bands_.panels * panel_floats(), 0.0F);
    for (int64_t f = 0; f < bands_.conv.filters; ++f) {
      float* column = packed_ + f / width * panel_floats() + f % width;
      if (bias) column[0] = bias.row()[f];
      for (int64_t tap = 0; tap < bands_.taps; ++tap) column[(1 + tap) * width] = w.row()[f * bands_.taps + tap];
    }
  }

  // Computes z.rows pixels of the band, from pixel `first` on.
  void convolve(const float* x, int64_t first, View z) const {
    for (int64_t i = 0; i < bands_.panels; ++i) {
      const float* biases = packed_ + i * panel_floats();
      const Product product{x,
                            std::span(bands_.corners + first, z.rows),
                            std::span(bands_.tap_places, bands_.taps),
                            biases + bands_.panel_width,
                            bands_.conv.act,
                            z};
      multiply(product, Pass::forward, i * bands_.panel_width);
    }
  }

  void run_band(const Region& band, const ConvViews& views, const ForwardScratch& scratch) const {
    const Conv& conv = bands_.conv;
    const MaxPool pool = conv.max_pool();
    const Region unpooled = bands_.before_pool(band);
    copy_padded(views.x, conv.in, unpooled.under(conv.window), scratch.x);

    const int64_t width = pool.in.w;
    int64_t row = 0;  // The rows of z before this one are done, or not needed.
    for (int64_t p = band.rows.begin; p < band.rows.end; ++p) {
      const int64_t pixel = bands_.out.pixel(band.images.begin, p, 0);
      if (!conv.pools()) {
        convolve(scratch.x, (p - band.rows.begin) * width, views.y.some_rows(pixel, width));
        continue;
      }
      const Span needed = clip(p * conv.pool.stride.h - conv.pool.pad.h, conv.pool.size.h, pool.in.h);
      for (row = std::max(row, needed.begin); row < needed.end; ++row) {
        convolve(scratch.x, (row - unpooled.rows.begin) * width,
                 scratch.z.some_rows(row % conv.pool.size.h * width, width));
      }
      max_pool_row(pool, p, scratch.z, views.y.row(pixel), winners_in(conv, views.saved).row<uint8_t>(pixel));
    }
  }

  Bands bands_;
  float* packed_;
  Repeated<ForwardScratch, Bands> scratch_;
};

struct BackwardScratch {
  float* x;
  float* dz;  // One panel.

  BackwardScratch(const Bands& bands, Carver& memory)
      : x(memory.take<float>(bands.padded.pixels() * bands.conv.in.c)),
        dz(memory.take<float>(bands.unpooled.pixels() * bands.panel_width)) {}
};

// For a layer without a pool. A task is a group of bands. Its sums have a row for each tap, and a last for the bias.
class WeightGradient {
 public:
  WeightGradient(const Threads& threads, const Conv& conv, Carver& memory)
      : bands_(conv, kBackwardPixels, memory),
        sums_(bands_.count(), (bands_.taps + 1) * pitch_of(conv.filters), memory),
        scratch_(threads.count(), bands_, memory) {}

  void run(const Threads& threads, const ConvViews& views, const ConvGradients& gradients) const {
    const int64_t taps = bands_.taps;
    const int64_t pitch = gradients.dy.pitch;
    bands_.fill_tables();
    threads.run_numbered(sums_.groups(), [&](int64_t group, int thread) {
      const BackwardScratch scratch = scratch_[thread];
      const View sums{sums_.of(group), DType::f32, taps + 1, bands_.conv.filters, pitch};
      std::fill_n(sums.row(), sums.stored(), 0.0F);
      const Span pieces = sums_.pieces(group);
      for (int64_t i = pieces.begin; i < pieces.end; ++i) add_band(bands_.band(i), views, gradients.dy, sums, scratch);
    });

    const float* total = sums_.total(threads);
    if (gradients.dbias.wanted()) deliver_row(total + taps * pitch, gradients.dbias);
    if (!gradients.dw.wanted()) return;
    float* dw = gradients.dw.view.row();
    for (int64_t f = 0; f < bands_.conv.filters; ++f) {
      for (int64_t tap = 0; tap < taps; ++tap, ++dw)
        *dw = total[tap * pitch + f] + (gradients.dw.accumulates() ? *dw : 0);
    }
  }

 private:
  void add_band(const Region& band, const ConvViews& views, View dy, View sums, const BackwardScratch& scratch) const {
    copy_padded(views.x, bands_.conv.in, band.under(bands_.conv.window), scratch.x);
    const int64_t first = bands_.out.pixel(band.images.begin, band.rows.begin, 0);
    const int64_t pixels = band.pixels();
    const Product product{
        scratch.x, std::span(bands_.tap_places, bands_.taps), std::span(bands_.corners, pixels), scratch.dz, Act::none,
        sums};
    for (int64_t filter = 0; filter < dy.pitch; filter += bands_.panel_width) {
      pack_gradient(dy.some_rows(first, pixels), views.y.some_rows(first, pixels), bands_.conv.act, filter, scratch.dz,
                    sums.row(bands_.taps));
      multiply(product, Pass::weight_gradient, filter);
    }
  }

  Bands bands_;
  GroupSums sums_;
  Repeated<BackwardScratch, Bands> scratch_;
};

bool handles(const Conv& conv, Pass pass) {
  return is_narrow(conv.in.c) && !is_narrow(conv.filters) &&
         (pass == Pass::forward || (pass == Pass::weight_gradient && !conv.pools()));
}

int64_t workspace_bytes(const Threads& threads, const Conv& conv) {
  return std::max(bytes_for<Forward>(threads, conv), conv.pools() ? 0 : bytes_for<WeightGradient>(threads, conv));
}

void forward(const Threads& threads, const Conv& conv, const ConvViews& views, void* workspace) {
  Carver memory(workspace);
  Forward(threads, conv, memory).run(threads, views);
}

void backward(const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
              void* workspace) {
  Carver memory(workspace);
  WeightGradient(threads, conv, memory).run(threads, views, gradients);
}

}  // namespace
}  // namespace narrow

const ConvAlgorithm kNarrow{"narrow", narrow::handles, narrow::workspace_bytes, narrow::forward, narrow::backward};

}  // namespace ringlet::cpu
