// The pieces of a batch that convolutions work on while they are in cache.
#pragma once

#include <algorithm>

#include "kernels/conv.h"

namespace ringlet::cpu {

// Some whole images.
struct Chunk {
  Span images;

  // The layer on these images alone.
  Conv of(Conv conv) const {
    conv.in.n = images.size();
    return conv;
  }

  // Their rows in the view of a whole batch.
  View of(View view, const Images& shape) const {
    return view.some_rows(shape.pixel(images.begin, 0, 0), shape.pixel(images.size(), 0, 0));
  }
};

// A rectangle of pixels, in one image or in several. It may reach beyond their edges.
struct Region {
  Span images;
  Span rows;
  Span cols;

  int64_t pixels() const { return images.size() * rows.size() * cols.size(); }

  // What lies under these positions of a window.
  Region under(const Window& window) const {
    const auto [size, stride, pad] = window;
    return {images,
            {rows.begin * stride.h - pad.h, (rows.end - 1) * stride.h - pad.h + size.h},
            {cols.begin * stride.w - pad.w, (cols.end - 1) * stride.w - pad.w + size.w}};
  }

  // What lies in x under these pixels of a pooled y.
  Region before(const Conv& conv) const { return under(conv.pool).under(conv.window); }
};

// Copies a region of x, with zeros where it lies outside the images.
inline void copy_padded(View x, const Images& shape, const Region& region, float* to) {
  const int64_t line = region.cols.size() * x.pitch;
  const Span cols = clip(region.cols.begin, region.cols.size(), shape.w);
  std::fill_n(to, region.pixels() * x.pitch, 0.0F);
  if (cols.size() <= 0) return;
  for (int64_t n = region.images.begin; n < region.images.end; ++n) {
    for (int64_t y = region.rows.begin; y < region.rows.end; ++y, to += line) {
      if (y < 0 || y >= shape.h) continue;
      std::copy_n(x.row(shape.pixel(n, y, cols.begin)), cols.size() * x.pitch,
                  to + (cols.begin - region.cols.begin) * x.pitch);
    }
  }
}

}  // namespace ringlet::cpu
