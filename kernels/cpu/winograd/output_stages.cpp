// Between the points of tiles and the output. Bias, ReLU and a 2 x 2 pool happen here, a tile at a time, so the
// unpooled output and its gradient never reach memory. Bound by loads and stores.
#include <bit>

#include "kernels/cpu/winograd/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd/output_stages.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/winograd/transform.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

constexpr int kPoolArea = 4;

template <int kSide, class Visit>
HWY_INLINE void for_pixels(const Patch& patch, const Visit& visit) {
#pragma GCC unroll 1
  for (int i = 0; i < kSide; ++i) {
    for (int j = 0; j < kSide; ++j) {
      if (patch.has(i, j)) visit(i, j);
    }
  }
}

bool is_blank(const float* pixel, int64_t pitch) {
  for (int64_t c = 0; c < pitch; c += kLanes) {
    if (!AllTrue(Floats(), Eq(ChannelRun(c, pitch).load(pixel), Zero(Floats())))) return false;
  }
  return true;
}

// Which outputs of a tile have only zeros in their window.
Pixels blank_outputs(const Tiling& tiling, int64_t tile, View x) {
  const Method& method = *tiling.method;
  const Patch patch = tiling.input_patch(tile);
  Pixels lit = 0;
  for (int i = 0; i < method.side(); ++i) {
    for (int j = 0; j < method.side(); ++j) {
      if (patch.has(i, j) && !is_blank(x.row() + patch.offset(i, j), x.pitch)) lit |= pixel_at(i, j);
    }
  }
  for (int i = 1; i < method.window; ++i) lit |= lit >> 1 | lit >> kMaxSide | lit >> (kMaxSide + 1);
  return ~lit & pixels_in({0, method.tile}, {0, method.tile});
}

template <const Method& kMethod>
struct RestoreOutput {
  static constexpr int kTile = kMethod.tile;

  static void run(const Block& block, const Planes sums, const Input input, const Output output) {
    const Tiling& tiling = block.tiling;
    const bool pools = kTile % 2 == 0 && tiling.conv.pools();
    const bool rectifies = is_relu(tiling.conv.act);
    for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile) {
      const Patch patch = tiling.output_patch(tile);
      const Pixels blank = input.keeps_zeros ? blank_outputs(tiling, tile, input.x) : 0;
      for (int64_t c = block.channels.begin; c < block.channels.end; c += kLanes) {
        Vector unpooled[kTile][kTile];
        from_points<Matrices<kMethod>::kA>(sums.at(tile - block.tiles.begin, c), sums.plane,
                                           [&](int i, int j, Vector sum) RINGLET_INLINED { unpooled[i][j] = sum; });
        for (Pixels rest = blank; rest != 0; rest &= rest - 1) {
          unpooled[std::countr_zero(rest) / kMaxSide][std::countr_zero(rest) % kMaxSide] = Zero(Floats());
        }

        // Bias and ReLU keep the order of values, so they can wait until the pool has dropped three in four.
        const ChannelRun channels(c, output.y.cols);
        const Vector bias = channels.load(input.bias);
        const auto finish = [&](int64_t at, Vector sum) RINGLET_INLINED {
          channels.store(rectifies ? relu(Floats(), Add(sum, bias)) : Add(sum, bias), output.y.row() + at);
        };
        if (!pools) {
          for_pixels<kTile>(patch, [&](int i, int j) RINGLET_INLINED { finish(patch.offset(i, j), unpooled[i][j]); });
          continue;
        }
        for_pixels<kTile / 2>(patch, [&](int i, int j) RINGLET_INLINED {
          Vector best = unpooled[2 * i][2 * j];
          Vector winner = Zero(Floats());
          for (int place = 1; place < kPoolArea; ++place) {
            const Vector value = unpooled[2 * i + place / 2][2 * j + place % 2];
            const auto wins = Or(Gt(value, best), IsNaN(value));
            best = IfThenElse(wins, value, best);
            winner = IfThenElse(wins, Set(Floats(), static_cast<float>(place)), winner);
          }
          finish(patch.offset(i, j), best);
          channels.store(winner, output.winners.row<uint8_t>() + patch.offset(i, j));
        });
      }
    }
  }
};

template <const Method& kMethod>
struct TransformGradient {
  static constexpr int kTile = kMethod.tile;

  static void run(const Block& block, const Output output, const Planes z, float* dbias) {
    const Tiling& tiling = block.tiling;
    const bool pools = kTile % 2 == 0 && tiling.conv.pools();
    const bool gates = is_relu(tiling.conv.act);
    for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile) {
      const Patch patch = tiling.output_patch(tile);
      for (int64_t c = block.channels.begin; c < block.channels.end; c += kLanes) {
        const ChannelRun channels(c, output.dy.cols);
        Vector total = Zero(Floats());
        const auto gated = [&](int i, int j) RINGLET_INLINED {
          if (!patch.has(i, j)) return Zero(Floats());
          Vector dy = channels.load(output.dy.row() + patch.offset(i, j));
          if (gates) dy = relu_gradient(Floats(), channels.load(output.y.row() + patch.offset(i, j)), dy);
          total = Add(total, dy);
          return dy;
        };
        float* to = z.at(tile - block.tiles.begin, c);
        if (pools) {
          Vector unpooled[kTile][kTile] = {};
          for (int i = 0; i < kTile / 2; ++i) {
            for (int j = 0; j < kTile / 2; ++j) {
              const Vector dy = gated(i, j);
              const uint8_t* winners = output.winners.row<uint8_t>();
              const Vector winner = patch.has(i, j) ? channels.load(winners + patch.offset(i, j)) : Zero(Floats());
              for (int place = 0; place < kPoolArea; ++place) {
                const auto won = Eq(winner, Set(Floats(), static_cast<float>(place)));
                unpooled[2 * i + place / 2][2 * j + place % 2] = IfThenElseZero(won, dy);
              }
            }
          }
          to_points<Matrices<kMethod>::kA>([&](int i, int j) RINGLET_INLINED { return unpooled[i][j]; }, to, z.plane);
        } else {
          to_points<Matrices<kMethod>::kA>(gated, to, z.plane);
        }
        channels.store(total, dbias, /*adds=*/true);
      }
    }
  }
};

void output_from_points(const Block& block, const Planes& sums, const Input& input, const Output& output) {
  run_stage<RestoreOutput>(*block.tiling.method, block, sums, input, output);
}

void output_to_points(const Block& block, const Output& output, const Planes& z, float* dbias) {
  run_stage<TransformGradient>(*block.tiling.method, block, output, z, dbias);
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(output_from_points);
HWY_EXPORT(output_to_points);

void cpu::winograd::restore_output(const Block& block, const Planes& sums, const Input& input, const Output& output) {
  HWY_DYNAMIC_DISPATCH(output_from_points)(block, sums, input, output);
}

void cpu::winograd::transform_gradient(const Block& block, const Output& output, const Planes& z, float* dbias) {
  HWY_DYNAMIC_DISPATCH(output_to_points)(block, output, z, dbias);
}

}  // namespace ringlet
#endif
