// The stages put together. Both passes take the tiles in blocks, so that their points stay in cache.
#pragma once

#include <algorithm>

#include "kernels/cpu/threads.h"
#include "kernels/cpu/winograd/stages.h"

namespace ringlet::cpu::winograd {

int64_t forward_bytes(const Threads& threads, const Tiling& tiling);
void forward(const Threads& threads, const Tiling& tiling, const ConvViews& views, void* workspace);

int64_t backward_bytes(const Threads& threads, const Tiling& tiling);
void backward(const Threads& threads, const Tiling& tiling, const ConvViews& views, const ConvGradients& gradients,
              void* workspace);

// What a core can count on keeping in each cache.
constexpr int64_t kFloatsInL2 = 128 * 1024;
constexpr int64_t kFloatsInL3 = 1024 * 1024;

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

// Part `index` of `parts` nearly equal ones of `whole`, cut at multiples of `unit` from its beginning.
inline Span part_of(Span whole, int64_t index, int64_t parts, int64_t unit = 1) {
  const int64_t units = ceil_div(whole.size(), unit);
  const auto cut = [&](int64_t i) { return std::min(whole.begin + i * units / parts * unit, whole.end); };
  return {cut(index), cut(index + 1)};
}

// Calls visit(part) on the fewest nearly equal parts of `whole` that are no larger than `limit`.
template <class Visit>
void for_parts(Span whole, int64_t limit, int64_t unit, const Visit& visit) {
  const int64_t parts = ceil_div(whole.size(), limit);
  for (int64_t i = 0; i < parts; ++i) visit(part_of(whole, i, parts, unit));
}

// One of the layouts that lie one after another in `memory`.
template <class Layout>
Layout nth(std::byte* memory, int64_t index, const Tiling& tiling) {
  Carver carver(memory + index * bytes_for<Layout>(tiling));
  return Layout(tiling, carver);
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
    for (int64_t job = 0; job < jobs; ++job) work(job, 0);  // Inside a parallel region, each stage would start threads.
  }

  // Within a job, these divide a stage among the crew.
  template <class Stage>
  void split_channels(const Tiling& tiling, Span tiles, int64_t channels, const Stage& stage) const {
    const Span all{0, pitch_of(channels)};
    if (crew_.count() == 1) return stage(Block{tiling, tiles, all});
    crew_.run(crew_.count(), [&](int64_t i) { stage(Block{tiling, tiles, part_of(all, i, crew_.count(), kPanel)}); });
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

// Some images of a batch, for a pool that the tiles cannot do: it runs apart, on a buffer that stays in cache.
struct Chunk {
  Span images;

  // Enough images for two blocks, so that few rows of the products are spare.
  static int64_t limit(const Tiling& tiling) {
    return std::min(ceil_div(2 * block_limit(tiling), tiling.grid.area()), tiling.conv.in.n);
  }

  static View buffer(const Tiling& tiling, const Images& shape, Carver& memory) {
    const int64_t images = tiling.fuses_pool() ? 0 : limit(tiling);
    return memory.matrix(shape.pixel(images, 0, 0), shape.c);
  }

  Conv of(Conv conv) const {
    conv.in.n = images.size();
    return conv;
  }

  View of(View view, const Images& shape) const {
    return view.some_rows(shape.pixel(images.begin, 0, 0), shape.pixel(images.size(), 0, 0));
  }
};

}  // namespace ringlet::cpu::winograd
