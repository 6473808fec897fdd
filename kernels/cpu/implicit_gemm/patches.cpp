#include "kernels/cpu/implicit_gemm/patches.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/implicit_gemm/patches.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using cpu::Patches;

// In NHWC what lies under one row of a filter is a run of consecutive floats. Calls visit(part of the block, part of
// the images, count) for each run, or for its parts if it crosses panels. The images' part is null in their padding.
template <class Visit>
HWY_INLINE void for_each_run(const Conv& conv, View images, Patches block, const Visit& visit) {
  const auto [size, stride, pad] = conv.window;
  const Images in = conv.in;
  const Images out = conv.unpooled();
  const int64_t run = size.w * images.pitch;
  const Span filter_rows{block.cols.begin / run, ceil_div(block.cols.end, run)};
  const int64_t panel_floats = block.pixels.size() * block.width;

  int64_t n = block.pixels.begin / out.pixel(1, 0, 0);
  int64_t p = block.pixels.begin / out.w % out.h;
  int64_t q = block.pixels.begin % out.w;
  for (int64_t row = 0; row < block.pixels.size(); ++row) {
    float* panel = block.data + row * block.width;
    int64_t col = block.cols.begin;
    int64_t panel_begin = col;
    // Visits the columns up to `end`. Column c stands for images[c + shift].
    const auto advance = [&](int64_t end, bool inside, int64_t shift) HWY_ATTR {
      for (end = std::min(end, block.cols.end); col < end;) {
        const int64_t count = std::min(end, panel_begin + block.width) - col;
        visit(panel + (col - panel_begin), inside ? images.row() + (col + shift) : nullptr, count);
        col += count;
        if (col < panel_begin + block.width) continue;
        panel_begin = col;
        panel += panel_floats;
      }
    };

    const int64_t left = q * stride.w - pad.w;
    const Span taps = clip(left, size.w, in.w);
    for (int64_t r = filter_rows.begin; r < filter_rows.end; ++r) {
      const int64_t y = p * stride.h - pad.h + r;
      if (y < 0 || y >= in.h || taps.size() <= 0) continue;
      advance(r * run + (taps.begin - left) * images.pitch, false, 0);
      advance(r * run + (taps.end - left) * images.pitch, true, in.pixel(n, y, left) * images.pitch - r * run);
    }
    advance(block.cols.end, false, 0);

    if (++q < out.w) continue;
    q = 0;
    if (++p < out.h) continue;
    p = 0;
    ++n;
  }
}

void copy_runs(const Conv& conv, View x, const Patches& block) {
  for_each_run(conv, x, block, [](float* to, const float* from, int64_t count) HWY_ATTR {
    for_vectors(count, [&](auto tag, int64_t i)
                           HWY_ATTR { StoreU(from == nullptr ? Zero(tag) : LoadU(tag, from + i), tag, to + i); });
  });
}

void add_runs(const Conv& conv, const Patches& block, View dx) {
  for_each_run(conv, dx, block, [](const float* from, float* to, int64_t count) HWY_ATTR {
    if (to == nullptr) return;
    for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR { store_or_add(LoadU(tag, from + i), tag, to + i, true); });
  });
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(copy_runs);
HWY_EXPORT(add_runs);

void cpu::copy_patches(const Conv& conv, View x, const Patches& block) {
  HWY_DYNAMIC_DISPATCH(copy_runs)(conv, x, block);
}

void cpu::add_patches(const Conv& conv, const Patches& block, View dx) {
  HWY_DYNAMIC_DISPATCH(add_runs)(conv, block, dx);
}

}  // namespace ringlet
#endif
