// Between the taps of filters and their points, of which there are two to five times as many. Bound by memory traffic.
#include "kernels/cpu/winograd/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd/filter_stages.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/winograd/transform.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

template <const Method& kMethod>
struct TransformFilters {
  static void run(const Images shape, int64_t first, const View w, const Planes u) {
    for (int64_t panel = 0; panel < w.pitch; panel += kPanel) {
      for (int64_t f = first; f < std::min(first + kPanel, shape.n); ++f) {
        for (int64_t c = panel; c < std::min(panel + kPanel, w.pitch); c += kLanes) {
          const ChannelRun channels(c, shape.c);
          const auto load = [&](int i, int j) RINGLET_INLINED { return channels.load(w.row(shape.pixel(f, i, j))); };
          to_points<Matrices<kMethod>::kG>(load, u.at(f, c), u.plane);
        }
      }
    }
  }
};

// The lanes of a vector are filters here. It is the taps that are transposed, because they are fewer.
template <const Method& kMethod>
struct TransformFiltersTransposed {
  static constexpr int kWindow = kMethod.window;
  static constexpr int64_t kGroup = 8;  // Of channels. It divides the pitch.

  static void run(const Images shape, int64_t first, const View w, const Planes u) {
    HWY_ALIGN float taps[kWindow * kWindow][kGroup][kPanel] = {};
    for (int64_t group = 0; group < shape.c; group += kGroup) {
      for (int64_t f = first; f < std::min(first + kPanel, shape.n); ++f) {
        for (int tap = 0; tap < kWindow * kWindow; ++tap) {
          const float* from = w.row(shape.pixel(f, 0, tap)) + group;
          for (int c = 0; c < kGroup; ++c) taps[tap][c][f - first] = from[c];
        }
      }
      for (int64_t c = 0; c < std::min(kGroup, shape.c - group); ++c) {
        for (int64_t f = 0; f < kPanel; f += kLanes) {
          const auto load = [&](int i, int j) RINGLET_INLINED { return Load(Floats(), &taps[i * kWindow + j][c][f]); };
          to_points<Matrices<kMethod>::kG>(load, u.at(group + c, first + f), u.plane);
        }
      }
    }
  }
};

template <const Method& kMethod>
struct RestoreFilterGradients {
  static void run(const Images shape, int64_t first, const Planes sums, const Slot dw) {
    for (int64_t panel = 0; panel < dw.view.pitch; panel += kPanel) {
      for (int64_t f = first; f < std::min(first + kPanel, shape.n); ++f) {
        for (int64_t c = panel; c < std::min(panel + kPanel, dw.view.pitch); c += kLanes) {
          const ChannelRun channels(c, shape.c);
          const auto store = [&](int i, int j, Vector value) RINGLET_INLINED {
            channels.store(value, dw.view.row(shape.pixel(f, i, j)), dw.accumulates());
          };
          from_points<Matrices<kMethod>::kG>(sums.at(f, c), sums.plane, store);
        }
      }
    }
  }
};

void filters_to_rows(const Tiling& tiling, int64_t first, View w, const Planes& u) {
  run_stage<TransformFilters>(*tiling.method, tiling.conv.weights(), first, w, u);
}

void filters_to_columns(const Tiling& tiling, int64_t first, View w, const Planes& u) {
  run_stage<TransformFiltersTransposed>(*tiling.method, tiling.conv.weights(), first, w, u);
}

void filters_from_rows(const Tiling& tiling, int64_t first, const Planes& sums, Slot dw) {
  run_stage<RestoreFilterGradients>(*tiling.method, tiling.conv.weights(), first, sums, dw);
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(filters_to_rows);
HWY_EXPORT(filters_to_columns);
HWY_EXPORT(filters_from_rows);

void cpu::winograd::transform_filters(const Tiling& tiling, int64_t first, View w, const Planes& u) {
  HWY_DYNAMIC_DISPATCH(filters_to_rows)(tiling, first, w, u);
}

void cpu::winograd::transform_filters_transposed(const Tiling& tiling, int64_t first, View w, const Planes& u) {
  HWY_DYNAMIC_DISPATCH(filters_to_columns)(tiling, first, w, u);
}

void cpu::winograd::restore_filter_gradients(const Tiling& tiling, int64_t first, const Planes& sums, Slot dw) {
  HWY_DYNAMIC_DISPATCH(filters_from_rows)(tiling, first, sums, dw);
}

}  // namespace ringlet
#endif
