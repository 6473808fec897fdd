// The non-zero elements of the gradient behind a max-pool and ReLU, as a list for each filter.
#pragma once

#include <span>

#include "kernels/cpu/direct/pieces.h"

namespace ringlet::cpu {

struct Winner {
  int32_t corner;  // Where the filter lay when it gave the winning value, in floats from the start of a copy of x.
  float gradient;
};

class WinnerLists {
 public:
  static constexpr int64_t kFiltersAtOnce = 8;  // Rows of y are padded to a multiple of this.

  // A pixel of y. The lists are shuffled: an addition to dx would have to wait for the one before if they overlapped.
  struct Place {
    int64_t element;  // Its first channel in y.
    int32_t corner;   // If the first value under its pool wins.
    int32_t slot;     // Its turn in the lists.
  };

  struct Source {
    std::span<const Place> places;
    const float* y;  // Null without ReLU.
    const float* dy;
    const uint8_t* winners;
    int64_t pool_width;
    Extent steps;  // From one corner to the next.
  };

  struct Memory {
    int64_t capacity;  // Of a list.
    float* gradients;  // Of a few filters, slot by slot, before the zeros are left out.
    int32_t* corners;
    Winner* lists;
    int64_t* counts;
    float* sums;
  };

  // For regions of y of up to this many pixels.
  WinnerLists(const Conv& conv, int64_t pixels, Carver& memory);

  // Lists the winners of a region of y. The copy of x is what lies under it, at `pitch` floats a pixel.
  void collect(const Region& region, int64_t pitch, const ConvViews& views, View dy) const;

  std::span<const Winner> of(int64_t filter) const {
    return {memory_.lists + filter * memory_.capacity, static_cast<size_t>(memory_.counts[filter])};
  }
  float sum(int64_t filter) const { return memory_.sums[filter]; }

 private:
  Conv conv_;
  Place* places_;
  Memory memory_;
};

}  // namespace ringlet::cpu
