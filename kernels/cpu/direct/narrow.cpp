// Convolution of grey and colour images. A filter has few taps, so what surrounds the products weighs as much as they
// do. A thread therefore takes a band of rows through every step while it is in cache: padding, product, bias, ReLU
// and pool. The unpooled activations are never stored. Bound by multiply-adds, and by memory traffic without a pool.
//
// With `corners` the places of the windows in the padded band and `taps` the places within a window,
//   z[pixel, filter] = sum over taps of band[corners[pixel] + taps[tap]] w[tap, filter]
//   dw[tap, filter] = sum over pixels of band[taps[tap] + corners[pixel]] dz[pixel, filter]
// so one register tile serves both passes, with the two tables exchanged.
#include <hwy/cache_control.h>

#include <algorithm>

#include "kernels/cpu/direct/direct.h"
#include "kernels/cpu/direct/pieces.h"
#include "kernels/cpu/pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/direct/narrow.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using namespace cpu;

constexpr int kTileRows = 6;
constexpr int64_t kPanelWidth = 2 * kLanes;  // Filters in a tile.
constexpr int64_t kForwardPixels = 4096;     // In a band. Neighbours compute the rows under both their pools twice.
constexpr int64_t kBackwardPixels = 256;     // In a band, so that a panel of dz stays in the L1 cache.

// out[i, :] = act(bias[:] + sum over k of a[rows[i] + depth[k]] panel[k, :]). The weight gradient adds the sum to out.
struct Product {
  const float* a;
  std::span<const int64_t> rows;  // Followed by kTileRows spare entries.
  std::span<const int64_t> depth;
  const float* panel;  // In the forward pass the biases lie before it, as one more row.
  Act act;
  View out;
};

// Rows from `first` on, in the panel's columns from `col` on, of which `real` are no padding.
template <Pass kPass, int kRows, int kVectors, class Tag>
HWY_INLINE void multiply_tile(Tag tag, const Product& product, int64_t first, int64_t col, int64_t real) {
  const float* panel = product.panel + col;
  const float* rows[kRows];
  Vec<Tag> sums[kRows][kVectors];
  for (int i = 0; i < kRows; ++i) {
    rows[i] = product.a + product.rows.data()[first + i];
    for (int v = 0; v < kVectors; ++v)
      sums[i][v] = kPass == Pass::forward ? Load(tag, panel - kPanelWidth + v * kLanes) : Zero(tag);
  }

  for (const int64_t offset : product.depth) {
    Vec<Tag> filters[kVectors];
    for (int v = 0; v < kVectors; ++v) filters[v] = Load(tag, panel + v * kLanes);
    panel += kPanelWidth;
    for (int i = 0; i < kRows; ++i) {
      const auto value = Set(tag, rows[i][offset]);
      for (int v = 0; v < kVectors; ++v) sums[i][v] = MulAdd(value, filters[v], sums[i][v]);
    }
  }

#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    if (first + i >= std::ssize(product.rows)) break;
    // The next row of pixels follows in y, where a store would have to wait for its cache line.
    if (kPass == Pass::forward) hwy::Prefetch(product.out.row(product.out.rows + first + i) + col);
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      auto value = product.act == Act::relu ? relu(tag, sums[i][v]) : sums[i][v];
      if (real < kPanelWidth) value = IfThenElseZero(FirstN(tag, std::max<int64_t>(real - v * kLanes, 0)), value);
      store_or_add(value, tag, product.out.row(first + i) + col + v * kLanes, kPass == Pass::weight_gradient);
    }
  }
}

// Tiles of five rows are as fast as tiles of six, and between them they fill almost any number of rows exactly.
template <Pass kPass, int kVectors, class Tag>
HWY_NOINLINE void multiply_rows(Tag tag, const Product& shared, int64_t col, int64_t real) {
  const Product product = shared;  // No store can change a copy, so it may stay in registers.
  const int64_t rows = std::ssize(product.rows);
  const int64_t tiles = ceil_div(rows, kTileRows);
  for (int64_t tile = 0, first = 0; tile < tiles; ++tile) {
    if (rows - first > (tiles - tile) * (kTileRows - 1)) {
      multiply_tile<kPass, kTileRows, kVectors>(tag, product, first, col, real);
      first += kTileRows;
    } else {
      multiply_tile<kPass, kTileRows - 1, kVectors>(tag, product, first, col, real);
      first += kTileRows - 1;
    }
  }
}

// The panel is for the filters from `first` on. Rows are padded to 8 floats, which may be half a vector.
template <Pass kPass>
void multiply_panel(Product product, int64_t first) {
  const int64_t width = std::min(product.out.pitch - first, kPanelWidth);
  const int64_t real = product.out.cols - first;
  product.out.data = product.out.row() + first;
  if (width == kPanelWidth) return multiply_rows<kPass, 2>(Floats(), product, 0, real);
  if (width >= kLanes) multiply_rows<kPass, 1>(Floats(), product, 0, real);
  const int64_t whole = width / kLanes * kLanes;
  if (whole < width) multiply_rows<kPass, 1>(CappedTag<float, 8>(), product, whole, real - whole);
}

// The batch in bands of whole rows of y, and the tables for a padded band of x.
struct Bands {
  Conv conv;
  Images out;
  int64_t per_image;
  int64_t taps;
  int64_t panels;
  Region unpooled;  // Of the largest band,
  Region padded;    // and what lies under it.
  int64_t* corners;
  int64_t* tap_places;

  Bands(const Conv& layer, int64_t pixels, Carver& memory)
      : conv(layer),
        out(conv.out()),
        per_image(ceil_div(out.h, std::max<int64_t>(pixels * out.h / conv.unpooled().pixel(1, 0, 0), 1))),
        taps(conv.window.size.area() * conv.in.c),
        panels(ceil_div(pitch_of(conv.filters), kPanelWidth)),
        unpooled(before_pool({{0, 1}, {0, ceil_div(out.h, per_image)}})),
        padded(unpooled.under(conv.window)),
        corners(memory.take<int64_t>(unpooled.pixels() + kTileRows)),
        tap_places(memory.take<int64_t>(taps + kTileRows)) {}

  int64_t count() const { return out.n * per_image; }

  Region band(int64_t index) const {
    return {{index / per_image, index / per_image + 1}, share_of(out.h, per_image, index % per_image), {0, out.w}};
  }

  Region before_pool(const Region& band) const {
    return {band.images, conv.pools() ? band.under(conv.pool).rows : band.rows, {0, conv.unpooled().w}};
  }

  void fill_tables() const {
    const int64_t line = padded.cols.size() * conv.in.c;
    const int64_t filter_line = conv.window.size.w * conv.in.c;
    int64_t* corner = corners;
    for (int64_t y = 0; y < unpooled.rows.size(); ++y) {
      for (int64_t x = 0; x < unpooled.cols.size(); ++x)
        *corner++ = y * conv.window.stride.h * line + x * conv.window.stride.w * conv.in.c;
    }
    for (int64_t tap = 0; tap < taps; ++tap) tap_places[tap] = tap / filter_line * line + tap % filter_line;
    std::fill_n(corner, kTileRows, 0);
    std::fill_n(tap_places + taps, kTileRows, 0);
  }
};

struct ForwardScratch {
  float* x;
  View z;  // A ring of as many rows as a pool covers.

  ForwardScratch(const Bands& bands, Carver& memory)
      : x(memory.take<float>(bands.padded.pixels() * bands.conv.in.c)),
        z(memory.matrix(bands.conv.pool.size.h * bands.unpooled.cols.size(), bands.conv.filters)) {}
};

class Forward {
 public:
  Forward(const Threads& threads, const Conv& conv, Carver& memory)
      : bands_(conv, kForwardPixels, memory),
        packed_(memory.take<float>(bands_.panels * panel_floats())),
        scratch_(threads, bands_, memory) {}

  void run(const Threads& threads, const ConvViews& views) const {
    bands_.fill_tables();
    pack(views.w, views.bias);
    threads.run_numbered(bands_.count(), [&](int64_t index, int thread) {
      run_band(bands_.band(index), views, scratch_.of_thread(thread));
    });
  }

 private:
  int64_t panel_floats() const { return (1 + bands_.taps) * kPanelWidth; }

  // A panel is a row of biases, and then a row for each tap.
  void pack(View w, View bias) const {
    std::fill_n(packed_, bands_.panels * panel_floats(), 0.0F);
    for (int64_t f = 0; f < bands_.conv.filters; ++f) {
      float* column = packed_ + f / kPanelWidth * panel_floats() + f % kPanelWidth;
      if (bias) column[0] = bias.row()[f];
      for (int64_t tap = 0; tap < bands_.taps; ++tap) column[(1 + tap) * kPanelWidth] = w.row()[f * bands_.taps + tap];
    }
  }

  // Computes z.rows pixels of the band, from pixel `first` on.
  void convolve(const float* x, int64_t first, View z) const {
    for (int64_t i = 0; i < bands_.panels; ++i) {
      const float* biases = packed_ + i * panel_floats();
      multiply_panel<Pass::forward>(
          {x, std::span(bands_.corners + first, z.rows), std::span(bands_.tap_places, bands_.taps),
           biases + kPanelWidth, bands_.conv.act, z},
          i * kPanelWidth);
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
  PerThread<ForwardScratch, Bands> scratch_;
};

struct BackwardScratch {
  float* x;
  float* dz;  // One panel.

  BackwardScratch(const Bands& bands, Carver& memory)
      : x(memory.take<float>(bands.padded.pixels() * bands.conv.in.c)),
        dz(memory.take<float>(bands.unpooled.pixels() * kPanelWidth)) {}
};

// Without a pool. The sums have a row for each tap, and a last one for the bias.
class WeightGradient {
 public:
  WeightGradient(const Threads& threads, const Conv& conv, Carver& memory)
      : bands_(conv, kBackwardPixels, memory),
        sums_(bands_.count(), (bands_.taps + 1) * pitch_of(conv.filters), memory),
        scratch_(threads, bands_, memory) {}

  void run(const Threads& threads, const ConvViews& views, const ConvGradients& gradients) const {
    const int64_t taps = bands_.taps;
    const int64_t pitch = gradients.dy.pitch;
    bands_.fill_tables();
    threads.run_numbered(sums_.groups(), [&](int64_t group, int thread) {
      const BackwardScratch scratch = scratch_.of_thread(thread);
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
    const bool gated = bands_.conv.act == Act::relu;

    for (int64_t filter = 0; filter < dy.pitch; filter += kPanelWidth) {
      for_vectors(std::min(kPanelWidth, dy.pitch - filter), [&](auto tag, int64_t c) HWY_ATTR {
        const float* gradients = dy.row(first) + filter + c;
        const float* outputs = views.y.row(first) + filter + c;
        auto total = Zero(tag);
        for (int64_t i = 0; i < pixels; ++i) {
          auto dz = LoadU(tag, gradients + i * dy.pitch);
          if (gated) dz = IfThenZeroElse(Le(LoadU(tag, outputs + i * dy.pitch), Zero(tag)), dz);
          Store(dz, tag, scratch.dz + i * kPanelWidth + c);
          total = Add(total, dz);
        }
        store_or_add(total, tag, sums.row(bands_.taps) + filter + c, true);
      });
      multiply_panel<Pass::weight_gradient>({scratch.x, std::span(bands_.tap_places, bands_.taps),
                                             std::span(bands_.corners, pixels), scratch.dz, Act::none, sums},
                                            filter);
    }
  }

  Bands bands_;
  GroupSums sums_;
  PerThread<BackwardScratch, Bands> scratch_;
};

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
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(workspace_bytes);
HWY_EXPORT(forward);
HWY_EXPORT(backward);

const cpu::ConvAlgorithm cpu::kNarrow{
    "narrow",
    [](const Conv& conv, Pass pass) {
      return is_narrow(conv.in.c) && !is_narrow(conv.filters) &&
             (pass == Pass::forward || (pass == Pass::weight_gradient && !conv.pools()));
    },
    [](const Threads& threads, const Conv& conv) { return HWY_DYNAMIC_DISPATCH(workspace_bytes)(threads, conv); },
    [](const Threads& threads, const Conv& conv, const ConvViews& views, void* workspace) {
      HWY_DYNAMIC_DISPATCH(forward)(threads, conv, views, workspace);
    },
    [](const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
       void* workspace) { HWY_DYNAMIC_DISPATCH(backward)(threads, conv, views, gradients, workspace); }};

}  // namespace ringlet
#endif
