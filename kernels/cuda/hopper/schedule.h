// How a product is cut into tasks for the blocks of a launch.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "kernels/cuda/common/index.h"

namespace ringlet::cuda::hopper {

// The size of a product, in boxes.
struct Boxes {
  int64_t down;
  int64_t across;
  int64_t deep;
};

// The size of a tile in boxes, or of a cluster in tiles.
struct Rectangle {
  int tall;
  int wide;

  constexpr int area() const { return tall * wide; }
  constexpr bool operator==(const Rectangle&) const = default;
};

// Where a block lies in a launch. Ranks go down the columns of its cluster.
struct Seat {
  int cluster;
  int rank;
  int row;
  int column;
};

// One tile of the result, from box (top, left) on, summed over one or more of the steps of k.
struct Task {
  int top;
  int left;
  int split;
  int first_step;
  int end_step;
};

// The blocks of a cluster take neighbouring tiles and the same steps. So those side by side need the same boxes of A,
// and those above one another the same boxes of B. A tile that only fills up a cluster stores nothing.
struct Schedule {
  Rectangle tile;
  Rectangle cluster;
  int steps;
  Divisor splits;  // With too few tiles for the GPU, several tasks share one.
  Divisor areas;   // Of the result, each as large as a cluster's tiles together.
  int clusters;    // That are launched. Cluster c takes jobs c, c + clusters, and so on.

  // Jobs go down a band of areas before they go right. Those that run at once then cover a squarish part of the result,
  // and find most of their boxes in L2.
  Divisor band_areas;
  Divisor band_height;
  int last_band;
  Divisor last_band_height;

  // A job is a task for each block of a cluster.
  constexpr int jobs() const { return areas.value() * splits.value(); }
  constexpr int blocks() const { return clusters * cluster.area(); }

  constexpr Seat seat(int block) const {
    const int rank = block % cluster.area();
    return {block / cluster.area(), rank, rank % cluster.tall, rank / cluster.tall};
  }

  constexpr Task task(int job, Seat seat) const {
    const auto [split, area] = areas.divide(job);
    const auto [band, in_band] = band_areas.divide(area);
    const auto [column, row] = (band == last_band ? last_band_height : band_height).divide(in_band);
    return {.top = ((band * band_height.value() + row) * cluster.tall + seat.row) * tile.tall,
            .left = (column * cluster.wide + seat.column) * tile.wide,
            .split = split,
            .first_step = first_step(split),
            .end_step = first_step(split + 1)};
  }

  // The splits differ by one step at most, so that they end together.
  constexpr int first_step(int split) const {
    const auto [each, left_over] = splits.divide(steps);
    return split * each + (split < left_over ? split : left_over);
  }
};

// Chooses the tile, the cluster and the splits by a rule of shape and hardware.
Schedule plan(const Boxes& size, std::initializer_list<Rectangle> tiles, int multiprocessors);

// The tiles that one kind of product chooses among. Each is a kernel for every pair of operands that it is run with.
template <Rectangle... kTiles>
struct Tiles {
  static Schedule plan(const Boxes& size, int multiprocessors) {
    return hopper::plan(size, {kTiles...}, multiprocessors);
  }
};

// Down go a dense layer's samples, of which there may be few.
using SampleTiles = Tiles<Rectangle{1, 2}, Rectangle{2, 2}, Rectangle{2, 4}>;
using WeightTiles = Tiles<Rectangle{2, 2}, Rectangle{2, 4}>;

// For a convolution: pixels down and a layer's width across, or its filters down and their taps across.
using PixelTiles = Tiles<Rectangle{3, 1}, Rectangle{2, 2}, Rectangle{3, 2}, Rectangle{3, 3}, Rectangle{2, 4}>;
using FilterTiles = Tiles<Rectangle{1, 4}, Rectangle{2, 2}, Rectangle{3, 2}, Rectangle{2, 4}>;
using PhaseTiles = Tiles<Rectangle{2, 2}>;  // For the data gradient of a strided one.

}  // namespace ringlet::cuda::hopper
