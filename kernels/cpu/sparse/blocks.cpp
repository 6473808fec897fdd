#include "kernels/cpu/sparse/blocks.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sparse/blocks.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using cpu::Region;
using cpu::sparse::Plan;

// Calls visit(place among the blocks, place in w, count) for each vector of a filter.
template <class Visit>
HWY_INLINE void for_each_vector(const Plan& plan, int64_t filter, const Visit& visit) {
  const Conv& conv = plan.conv;
  const int64_t run = plan.narrow ? conv.window.size.w * plan.pitch : conv.in.c;
  const int64_t runs = plan.narrow ? conv.window.size.h : conv.window.size.area();
  for (int64_t i = 0; i < runs; ++i) {
    const int64_t in_w = (filter * runs + i) * (plan.narrow ? run : pitch_of(run));
    for (int64_t j = 0; j * kLanes < run; ++j) {
      const int64_t vector = plan.narrow ? i * plan.row_vectors + j : j * conv.filters * plan.vectors + i;
      visit((filter * plan.vectors + vector) * kLanes, in_w + j * kLanes, std::min(kLanes, run - j * kLanes));
    }
  }
}

void filter_to_blocks(const Plan& plan, int64_t filter, View w, float* blocks) {
  for_each_vector(plan, filter, [&](int64_t packed, int64_t stored, int64_t count) HWY_ATTR {
    if (count == kLanes) return Store(LoadU(Floats(), w.row() + stored), Floats(), blocks + packed);
    Store(Zero(Floats()), Floats(), blocks + packed);
    std::copy_n(w.row() + stored, count, blocks + packed);
  });
}

void filter_from_blocks(const Plan& plan, int64_t filter, const float* blocks, Slot dw) {
  const int64_t floats = dw.view.stored() / plan.conv.filters;
  if (!dw.accumulates()) std::fill_n(dw.view.row() + filter * floats, floats, 0.0F);
  for_each_vector(plan, filter, [&](int64_t packed, int64_t stored, int64_t count) HWY_ATTR {
    for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
      store_or_add(LoadU(tag, blocks + packed + i), tag, dw.view.row() + stored + i, true);
    });
  });
}

// Calls visit(tag, pixel of `images`, pixel of a copy, real channels) for some blocks of every pixel in both.
template <class Visit>
HWY_INLINE void pair_up(const Plan& plan, View images, const Region& region, Span blocks, float* copies,
                        const Visit& visit) {
  const Images in = plan.conv.in;
  const int64_t piece_floats = plan.piece_floats;
  const Span rows = clip(region.rows.begin, region.rows.size(), in.h);
  const Span cols = clip(region.cols.begin, region.cols.size(), in.w);
  for (int64_t n = region.images.begin; n < region.images.end; ++n) {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      const int64_t line = (n - region.images.begin) * region.rows.size() + y - region.rows.begin;
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        float* outer = images.row(in.pixel(n, y, cols.begin)) + block * kLanes;
        float* inner = copies + (block - blocks.begin) * piece_floats +
                       (line * region.cols.size() + cols.begin - region.cols.begin) * kLanes;
        const auto along_row = [&](auto tag) HWY_ATTR {
          const auto real = FirstN(tag, std::min(kLanes, in.c - block * kLanes));
          for (int64_t x = 0; x < cols.size(); ++x) visit(tag, outer + x * images.pitch, inner + x * kLanes, real);
        };
        // Pixels are padded to 8 floats, which may be half a vector.
        // NOLINTNEXTLINE(bugprone-branch-clone): the two differ only where vectors are wider than 8.
        (block + 1) * kLanes <= images.pitch ? along_row(Floats()) : along_row(CappedTag<float, 8>());
      }
    }
  }
}

void pixels_to_blocks(const Plan& plan, View x, const Region& region, Span blocks, float* copies) {
  std::fill_n(copies, blocks.size() * plan.piece_floats, 0.0F);
  if (plan.narrow) return copy_padded(x, plan.conv.in, region, copies);
  pair_up(plan, x, region, blocks, copies,
          [](auto tag, float* pixel, float* copy, auto /*real*/) HWY_ATTR { Store(LoadU(tag, pixel), tag, copy); });
}

void pixels_from_blocks(const Plan& plan, View dx, const Region& region, Span blocks, float* copies) {
  pair_up(plan, dx, region, blocks, copies, [](auto tag, float* pixel, float* copy, auto real) HWY_ATTR {
    store_or_add(IfThenElseZero(real, Load(tag, copy)), tag, pixel, true);
  });
}

int64_t lanes() { return kLanes; }

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(lanes);
HWY_EXPORT(filter_to_blocks);
HWY_EXPORT(filter_from_blocks);
HWY_EXPORT(pixels_to_blocks);
HWY_EXPORT(pixels_from_blocks);

int64_t cpu::sparse::vector_lanes() { return HWY_DYNAMIC_DISPATCH(lanes)(); }

void cpu::sparse::pack_filter(const Plan& plan, int64_t filter, View w, float* blocks) {
  HWY_DYNAMIC_DISPATCH(filter_to_blocks)(plan, filter, w, blocks);
}

void cpu::sparse::unpack_filter(const Plan& plan, int64_t filter, const float* blocks, Slot dw) {
  HWY_DYNAMIC_DISPATCH(filter_from_blocks)(plan, filter, blocks, dw);
}

void cpu::sparse::copy_blocks(const Plan& plan, View x, const Region& region, Span blocks, float* copies) {
  HWY_DYNAMIC_DISPATCH(pixels_to_blocks)(plan, x, region, blocks, copies);
}

void cpu::sparse::add_blocks(const Plan& plan, View dx, const Region& region, Span blocks, float* copies) {
  HWY_DYNAMIC_DISPATCH(pixels_from_blocks)(plan, dx, region, blocks, copies);
}

}  // namespace ringlet
#endif
