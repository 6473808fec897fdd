#include "kernels/cpu/implicit_gemm.h"

#include <algorithm>

namespace ringlet::cpu {
namespace {

// Pixels a multiple of 512 bytes apart would crowd into a few cache sets, so those get a cache line between them.
int64_t conflict_free_pitch(int64_t channels) { return pitch_of(channels) + (pitch_of(channels) % 128 == 0 ? 16 : 0); }

int64_t filter_floats(const Conv& conv) { return conv.window.size.area() * pitch_of(conv.in.c); }

}  // namespace

PaddedImages::PaddedImages(const Images& shape, Extent border, Carver& memory)
    : shape_(shape),
      border_(border),
      padded_{shape.n, shape.h + 2 * border.h, shape.w + 2 * border.w, shape.c},
      pitch_(conflict_free_pitch(shape.c)),
      data_(memory.take<float>(padded_.pixels() * pitch_)) {}

void PaddedImages::fill(const Threads& threads, View images) const {
  const int64_t count = images.rows / (shape_.h * shape_.w);
  const int64_t run = pitch_ == images.pitch ? shape_.w : 1;  // Pixels that can be copied at once.
  threads.split(count * padded_.h, padded_.w * pitch_, [&](int64_t first, int64_t lines) {
    for (int64_t line = first; line < first + lines; ++line) {
      const int64_t y = line % padded_.h - border_.h;
      float* to = data_ + line * padded_.w * pitch_;
      if (y < 0 || y >= shape_.h) {
        std::fill_n(to, padded_.w * pitch_, 0.0F);
        continue;
      }
      to = std::fill_n(to, border_.w * pitch_, 0.0F);
      for (int64_t x = 0; x < shape_.w; x += run, to += run * pitch_) {
        std::copy_n(images.row(shape_.pixel(line / padded_.h, y, x)), run * images.pitch, to);
      }
      std::fill_n(to, border_.w * pitch_, 0.0F);
    }
  });
}

Patches::Patches(const Conv& conv, Carver& memory)
    : conv_(conv),
      padded_(conv.in, conv.window.pad, memory),
      corners_(memory.take<int64_t>(conv.unpooled().pixels())),
      image_taps_(memory.take<int64_t>(taps())),
      weight_taps_(memory.take<int64_t>(taps())) {}

void Patches::begin() const {
  const Window& window = conv_.window;
  const Images out = conv_.unpooled();
  for (int64_t n = 0; n < out.n; ++n) {
    for (int64_t p = 0; p < out.h; ++p) {
      for (int64_t q = 0; q < out.w; ++q)
        corners_[out.pixel(n, p, q)] = padded_.offset(n, p * window.stride.h, q * window.stride.w);
    }
  }
  for (int64_t place = 0; place < window.size.area(); ++place) {
    for (int64_t c = 0; c < conv_.in.c; ++c) {
      image_taps_[place * conv_.in.c + c] = padded_.offset(0, place / window.size.w, place % window.size.w) + c;
      weight_taps_[place * conv_.in.c + c] = place * pitch_of(conv_.in.c) + c;
    }
  }
}

Gather Patches::of(const Threads& threads, View x) const {
  padded_.fill(threads, x);
  const int64_t images = x.rows / (conv_.in.h * conv_.in.w);
  return {padded_.data(), Offsets(corners_, conv_.unpooled().pixel(images, 0, 0)), Offsets(image_taps_, taps())};
}

ConvForward::ConvForward(const Conv& conv, Carver& memory)
    : conv_(conv),
      patches_(conv, memory),
      filters_(memory.take<int64_t>(conv.filters)),
      z_rows_(memory.take<int64_t>(conv.unpooled().pixels())),
      packed_(memory.take<float>(packed_floats(patches_.taps(), conv.filters))) {}

void ConvForward::begin(const Threads& threads, View w) {
  patches_.begin();
  strided_offsets(z_rows_, conv_.unpooled().pixels(), pitch_of(conv_.filters));
  const Offsets filters = strided_offsets(filters_, conv_.filters, filter_floats(conv_));
  weights_ = pack(threads, {w.row(), patches_.taps_in_filter(), filters}, packed_);
}

void ConvForward::run(const Threads& threads, View x, View bias, View z) const {
  multiply(threads, patches_.of(threads, x), weights_,
           {.base = z.row(), .rows = Offsets(z_rows_, z.rows), .width = z.pitch, .bias = bias.row(), .act = conv_.act});
}

ConvWeightGradient::ConvWeightGradient(const Conv& conv, Carver& memory)
    : conv_(conv),
      patches_(conv, memory),
      rows_(memory.take<int64_t>(std::max(conv.unpooled().pixels(), patches_.taps()))),
      filters_(memory.take<int64_t>(pitch_of(conv.filters))),
      packed_(memory.take<float>(packed_floats(conv.unpooled().pixels(), pitch_of(conv.filters)))),
      sums_(memory.matrix(patches_.taps(), conv.filters)) {}

void ConvWeightGradient::begin() {
  patches_.begin();
  strided_offsets(rows_, std::max(conv_.unpooled().pixels(), sums_.rows), sums_.pitch);
  strided_offsets(filters_, sums_.pitch, 1);
}

void ConvWeightGradient::run(const Threads& threads, View x, View dz) {
  // dz's padding is packed too: whole vectors copy faster.
  const Panels gradients = pack(threads, {dz.row(), Offsets(rows_, dz.rows), Offsets(filters_, dz.pitch)}, packed_);
  multiply(threads, patches_.of(threads, x).transposed(), gradients,
           {.base = sums_.row(), .rows = Offsets(rows_, sums_.rows), .width = sums_.pitch, .accumulate = started_});
  started_ = true;
}

void ConvWeightGradient::finish(const Threads& threads, Slot dw) const {
  constexpr int64_t kFiltersAtOnce = 8;  // The transpose then uses much of each cache line that it reads.
  const int64_t floats = filter_floats(conv_);
  const Offsets places = patches_.taps_in_filter();
  threads.run(ceil_div(conv_.filters, kFiltersAtOnce), [&](int64_t group) {
    const int64_t first = group * kFiltersAtOnce;
    const int64_t count = std::min(kFiltersAtOnce, conv_.filters - first);
    float* filters = dw.view.row() + first * floats;
    if (!dw.accumulates()) std::fill_n(filters, count * floats, 0.0F);
    for (int64_t tap = 0; tap < sums_.rows; ++tap) {
      for (int64_t f = 0; f < count; ++f) filters[f * floats + places[tap]] += sums_.row(tap)[first + f];
    }
  });
}

// The taps (first_tap + i stride) for i below `taps`, and the input pixels (first_pixel + j stride) that they meet.
struct ConvDataGradient::Phase {
  Extent first_tap;
  Extent taps;
  Extent first_pixel;
  int64_t depth = 0;  // Of this phase's product: taps times filters.
  int64_t depth_before = 0;
};

template <class Visit>
void ConvDataGradient::for_each_phase(const Visit& visit) const {
  const auto [size, stride, pad] = conv_.window;
  int64_t depth_before = 0;
  for (int64_t y = 0; y < stride.h; ++y) {
    for (int64_t x = 0; x < stride.w; ++x) {
      const Extent first_tap{(y + pad.h) % stride.h, (x + pad.w) % stride.w};
      const Extent taps{ceil_div(size.h - first_tap.h, stride.h), ceil_div(size.w - first_tap.w, stride.w)};
      const Phase phase{first_tap, taps, {y, x}, taps.area() * conv_.filters, depth_before};
      if (phase.depth > 0) visit(phase);
      depth_before += phase.depth;
    }
  }
}

// Input row y meets output rows (y + pad - r) / stride. The border is how far those reach beyond dz on either side.
ConvDataGradient::ConvDataGradient(const Conv& conv, Carver& memory)
    : conv_(conv),
      border_(ceil_div(std::max<int64_t>(conv.window.size.h - 1 - conv.window.pad.h, 0), conv.window.stride.h),
              ceil_div(std::max<int64_t>(conv.window.size.w - 1 - conv.window.pad.w, 0), conv.window.stride.w)),
      padded_(conv.unpooled(), border_, memory),
      dz_rows_(memory.take<int64_t>(conv.in.pixels())),
      dz_taps_(memory.take<int64_t>(conv.weights().pixels())),
      dx_rows_(memory.take<int64_t>(conv.in.pixels())),
      weight_taps_(memory.take<int64_t>(conv.weights().pixels())),
      channels_(memory.take<int64_t>(conv.in.c)),
      packed_(memory.take<float>(packed_floats(conv.weights().pixels(), conv.in.c))) {}

void ConvDataGradient::begin(const Threads& threads, View w) const {
  const Extent stride = conv_.window.stride;
  const Offsets channels = strided_offsets(channels_, conv_.in.c, 1);
  for_each_phase([&](const Phase& phase) {
    int64_t k = 0;
    for (int64_t i = phase.taps.h - 1; i >= 0; --i) {  // Backwards through the taps is forwards through dz.
      for (int64_t j = phase.taps.w - 1; j >= 0; --j) {
        for (int64_t f = 0; f < conv_.filters; ++f, ++k) {
          weight_taps_[k] =
              conv_.weights().pixel(f, phase.first_tap.h + i * stride.h, phase.first_tap.w + j * stride.w) * w.pitch;
          dz_taps_[phase.depth_before + k] = padded_.offset(0, phase.taps.h - 1 - i, phase.taps.w - 1 - j) + f;
        }
      }
    }
    pack(threads, {w.row(), Offsets(weight_taps_, phase.depth), channels},
         packed_ + packed_floats(phase.depth_before, conv_.in.c));
  });
}

void ConvDataGradient::run(const Threads& threads, View dz, Slot dx) const {
  const Window& window = conv_.window;
  const Images& in = conv_.in;
  const bool some_pixels_meet_no_tap = window.stride.h > window.size.h || window.stride.w > window.size.w;
  if (some_pixels_meet_no_tap && !dx.accumulates()) std::fill_n(dx.view.row(), dx.view.stored(), 0.0F);

  padded_.fill(threads, dz);
  for_each_phase([&](const Phase& phase) {
    // The phase's first pixel meets its last tap at this corner of the padded dz.
    const int64_t top = (phase.first_pixel.h + window.pad.h) / window.stride.h - (phase.taps.h - 1) + border_.h;
    const int64_t left = (phase.first_pixel.w + window.pad.w) / window.stride.w - (phase.taps.w - 1) + border_.w;
    int64_t rows = 0;
    for (int64_t n = 0; in.pixel(n, 0, 0) < dx.view.rows; ++n) {
      for (int64_t y = phase.first_pixel.h, p = top; y < in.h; y += window.stride.h, ++p) {
        for (int64_t x = phase.first_pixel.w, q = left; x < in.w; x += window.stride.w, ++q, ++rows) {
          dz_rows_[rows] = padded_.offset(n, p, q);
          dx_rows_[rows] = in.pixel(n, y, x) * dx.view.pitch;
        }
      }
    }
    multiply(threads, {padded_.data(), Offsets(dz_rows_, rows), Offsets(dz_taps_ + phase.depth_before, phase.depth)},
             {packed_ + packed_floats(phase.depth_before, in.c), phase.depth, in.c},
             {.base = dx.view.row(),
              .rows = Offsets(dx_rows_, rows),
              .width = dx.view.pitch,
              .accumulate = dx.accumulates()});
  });
}

}  // namespace ringlet::cpu
