// Between the pixels of the input and the points of its tiles. Bound by loads and stores.
#include "kernels/cpu/winograd/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd/input_stages.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/winograd/transform.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

template <const Method& kMethod>
struct TransformInput {
  static void run(const Block& block, const View x, const Planes v) {
    const Tiling& tiling = block.tiling;
    for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile) {
      const Patch patch = tiling.input_patch(tile);
      for (int64_t c = block.channels.begin; c < block.channels.end; c += kLanes) {
        const ChannelRun channels(c, x.cols);
        const auto load = [&](int i, int j) RINGLET_INLINED {
          return patch.has(i, j) ? channels.load(x.row() + patch.offset(i, j)) : Zero(Floats());
        };
        to_points<Matrices<kMethod>::kB>(load, v.at(tile - block.tiles.begin, c), v.plane);
      }
    }
  }
};

template <const Method& kMethod>
struct RestoreInputGradient {
  static void run(const Block& block, const Planes sums, const Slot dx) {
    constexpr int kOverlap = kMethod.window - 1;
    const Tiling& tiling = block.tiling;
    for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile) {
      const Patch patch = tiling.input_patch(tile);
      const bool adds_above = dx.accumulates() || tiling.top(tile) > 0;
      const bool adds_left = dx.accumulates() || tiling.left(tile) > 0;
      for (int64_t c = block.channels.begin; c < block.channels.end; c += kLanes) {
        const ChannelRun channels(c, dx.view.cols);
        const auto store = [&](int i, int j, Vector value) RINGLET_INLINED {
          if (!patch.has(i, j)) return;
          const bool adds = dx.accumulates() || (i < kOverlap && adds_above) || (j < kOverlap && adds_left);
          channels.store(value, dx.view.row() + patch.offset(i, j), adds);
        };
        from_points<Matrices<kMethod>::kB>(sums.at(tile - block.tiles.begin, c), sums.plane, store);
      }
    }
  }
};

void input_to_points(const Block& block, View x, const Planes& v) {
  run_stage<TransformInput>(*block.tiling.method, block, x, v);
}

void input_from_points(const Block& block, const Planes& sums, Slot dx) {
  run_stage<RestoreInputGradient>(*block.tiling.method, block, sums, dx);
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(input_to_points);
HWY_EXPORT(input_from_points);

void cpu::winograd::transform_input(const Block& block, View x, const Planes& v) {
  HWY_DYNAMIC_DISPATCH(input_to_points)(block, x, v);
}

void cpu::winograd::restore_input_gradient(const Block& block, const Planes& sums, Slot dx) {
  HWY_DYNAMIC_DISPATCH(input_from_points)(block, sums, dx);
}

}  // namespace ringlet
#endif
