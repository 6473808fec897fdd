// The stages put together. Both passes take the tiles in blocks, so that their points stay in cache.
#pragma once

#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/parts.h"
#include "kernels/cpu/threads.h"
#include "kernels/cpu/winograd/stages.h"

namespace ringlet::cpu::winograd {

int64_t forward_bytes(const Threads& threads, const Tiling& tiling);
void forward(const Threads& threads, const Tiling& tiling, const ConvViews& views, void* workspace);

int64_t backward_bytes(const Threads& threads, const Tiling& tiling);
void backward(const Threads& threads, const Tiling& tiling, const ConvViews& views, const ConvGradients& gradients,
              void* workspace);

// Of the transformed filters.
inline int64_t filter_floats(const Tiling& tiling) {
  return tiling.method->points() * tiling.conv.in.c * tiling.conv.filters;
}

// Tiles in a block, at most. Few keep the block in the L2 cache. But every block reads all the filters, so the further
// away those are, the more tiles must share them.
inline int64_t block_limit(const Tiling& tiling) {
  const int64_t floats = filter_floats(tiling);
  return floats <= kFloatsInL2 ? 24 : floats <= kFloatsInL3 ? 48 : 144;
}

inline int64_t block_rows(const Tiling& tiling) { return std::min(block_limit(tiling), tiling.tiles()); }

// Calls visit(share) on the fewest shares of `whole` that are no larger than `limit`, a multiple of `unit`.
template <class Visit>
void for_shares(Span whole, int64_t limit, int64_t unit, const Visit& visit) {
  const int64_t shares = ceil_div(whole.size(), limit);
  for (int64_t i = 0; i < shares; ++i) {
    const Span share = share_of(whole.size(), shares, i, unit);
    visit(Span{whole.begin + share.begin, whole.begin + share.end});
  }
}

// Threads work in crews, each on jobs and buffers of its own. Either every thread is a crew, and none waits for
// another; or all form one, and divide each stage of a block. The results are the same.
class Crews {
 public:
  Crews(const Threads& threads, bool apart) : all_(threads), crew_(apart ? 1 : threads.count()) {}

  // With this many jobs, some threads without one lose less than all would by waiting at every stage.
  static constexpr int kEnoughJobs = 8;

  int64_t count() const { return all_.count() / crew_.count(); }
  const Threads& crew() const { return crew_; }

  // Calls work(job, crew) for every job, on whichever crew is free.
  template <class Work>
  void take_jobs(int64_t jobs, const Work& work) const {
    if (count() > 1) return all_.run_numbered(jobs, work);
    for (int64_t job = 0; job < jobs; ++job) work(job, 0);  // Not as a task, since its stages take all the threads.
  }

  // Within a job, these divide a stage among the crew.
  template <class Stage>
  void split_channels(const Tiling& tiling, Span tiles, int64_t channels, const Stage& stage) const {
    const int64_t all = pitch_of(channels);
    if (crew_.count() == 1) return stage(Block{tiling, tiles, {0, all}});
    crew_.run(crew_.count(), [&](int64_t i) { stage(Block{tiling, tiles, share_of(all, crew_.count(), i, kPanel)}); });
  }

  void split_points(const Tiling& tiling, const Product& product) const {
    const int64_t side = tiling.method->side();
    if (crew_.count() == 1) return multiply(product, {0, side * side});
    crew_.run(side * side, [&](int64_t point) { multiply(product, {point, point + 1}); });
  }

 private:
  Threads all_;
  Threads crew_;
};

// A pool that the tiles cannot do runs apart, on chunks of images whose buffers stay in cache. A chunk has enough
// images for two blocks, so that few rows of the products are spare.
inline int64_t chunk_limit(const Tiling& tiling) {
  return std::min(ceil_div(2 * block_limit(tiling), tiling.grid.area()), tiling.conv.in.n);
}

inline View chunk_buffer(const Tiling& tiling, const Images& shape, Carver& memory) {
  const int64_t images = tiling.fuses_pool() ? 0 : chunk_limit(tiling);
  return memory.matrix(shape.pixel(images, 0, 0), shape.c);
}

}  // namespace ringlet::cpu::winograd
