// How a product is cut into tasks. All sizes here count boxes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

namespace ringlet::cuda::hopper {

// A tile is this many boxes tall, one for each warpgroup that multiplies.
constexpr int kConsumers = 2;

struct Boxes {
  int64_t down;
  int64_t across;
  int64_t deep;
};

// One tile of the result, summed over some of the steps of k.
struct Task {
  int top;
  int left;
  int split;
  int first_step;
  int end_step;
};

struct Schedule {
  // Tasks go down a band of tiles before they go right. Those that run at once then cover a squarish part of the
  // result, and find most of their boxes in L2.
  static constexpr int kBandTiles = 16;

  int tile_width;
  int tiles_down;
  int tiles_across;
  int steps;
  int splits;  // With too few tiles for the GPU, several tasks share one.
  int steps_per_split;

  constexpr int tiles() const { return tiles_down * tiles_across; }
  constexpr int tasks() const { return tiles() * splits; }

  constexpr Task task(int index) const {
    const int split = index / tiles();
    const int tile = index % tiles();
    const int band_top = tile / (kBandTiles * tiles_across) * kBandTiles;
    const int band_height = std::min(tiles_down - band_top, int{kBandTiles});
    const int in_band = tile - band_top * tiles_across;
    return {.top = (band_top + in_band % band_height) * kConsumers,
            .left = in_band / band_height * tile_width,
            .split = split,
            .first_step = split * steps_per_split,
            .end_step = std::min((split + 1) * steps_per_split, steps)};
  }
};

// Chooses the tile and the splits by a rule of shape and hardware.
Schedule plan(const Boxes& size, std::initializer_list<int> tile_widths, int multiprocessors);

}  // namespace ringlet::cuda::hopper
