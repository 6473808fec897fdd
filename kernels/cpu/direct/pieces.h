// How convolutions cut a batch into pieces, and put the pieces' sums together.
#pragma once

#include "kernels/cpu/threads.h"
#include "kernels/descriptors.h"

namespace ringlet::cpu {

// A rectangle of pixels, in one image or in several. It may reach beyond their edges.
struct Region {
  Span images;
  Span rows;
  Span cols;

  int64_t pixels() const { return images.size() * rows.size() * cols.size(); }

  // What lies under these positions of a window.
  Region under(const Window& window) const {
    const auto [size, stride, pad] = window;
    return {images,
            {rows.begin * stride.h - pad.h, (rows.end - 1) * stride.h - pad.h + size.h},
            {cols.begin * stride.w - pad.w, (cols.end - 1) * stride.w - pad.w + size.w}};
  }

  // What lies in x under these pixels of a pooled y.
  Region before(const Conv& conv) const { return under(conv.pool).under(conv.window); }
};

// Part `index` of `total` things in `parts` parts whose sizes differ by one at most.
constexpr Span share_of(int64_t total, int64_t parts, int64_t index) {
  return {index * total / parts, (index + 1) * total / parts};
}

// Copies a region of x, with zeros where it lies outside the images.
void copy_padded(View x, const Images& shape, const Region& region, float* to);

// Workspace of which each thread has a copy, laid out by the constructor Scratch(plan, Carver&).
template <class Scratch, class Plan>
class PerThread {
 public:
  PerThread(const Threads& threads, const Plan& plan, Carver& memory)
      : plan_(plan), bytes_(bytes_for<Scratch>(plan)), base_(memory.take<std::byte>(threads.count() * bytes_)) {}

  Scratch of_thread(int thread) const {
    Carver memory(base_ + thread * bytes_);
    return {plan_, memory};
  }

 private:
  Plan plan_;
  int64_t bytes_;
  std::byte* base_;
};

// A weight gradient is a sum over the whole batch. The batch's pieces form groups, each with sums of its own, and the
// groups are added in order. Their number depends on the shape alone, so the bits do not depend on the threads.
class GroupSums {
 public:
  GroupSums(int64_t pieces, int64_t floats, Carver& memory);

  int64_t groups() const { return groups_; }
  Span pieces(int64_t group) const { return share_of(pieces_, groups_, group); }
  float* of(int64_t group) const { return sums_ + group * floats_; }

  // Adds all groups to the first, and returns that.
  const float* total(const Threads& threads) const;

 private:
  int64_t pieces_;
  int64_t floats_;
  int64_t groups_;
  float* sums_;
};

// Writes or adds a row of `cols` sums, and zeros as its padding.
void deliver_row(const float* sums, Slot row);

}  // namespace ringlet::cpu
