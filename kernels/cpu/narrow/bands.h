#pragma once

#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/parts.h"
#include "kernels/cpu/blocking/region.h"
#include "kernels/cpu/narrow/product.h"

namespace ringlet::cpu::narrow {

// The batch in bands of whole rows of y, and the tables for a padded band of x.
struct Bands {
  Conv conv;
  Images out;
  int64_t per_image;
  int64_t taps;
  int64_t panel_width = narrow::panel_width();
  int64_t panels;
  Region unpooled;      // Of the largest band,
  Region padded;        // and what lies under it.
  int64_t* corners;     // Where each window starts in the padded band.
  int64_t* tap_places;  // How far from there each tap lies.

  // A band has about so many `pixels` before the pool.
  Bands(const Conv& layer, int64_t pixels, Carver& memory)
      : conv(layer),
        out(conv.out()),
        per_image(ceil_div(out.h, std::max<int64_t>(pixels * out.h / conv.unpooled().pixel(1, 0, 0), 1))),
        taps(conv.window.size.area() * conv.in.c),
        panels(ceil_div(pitch_of(conv.filters), panel_width)),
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

}  // namespace ringlet::cpu::narrow
