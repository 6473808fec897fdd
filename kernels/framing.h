#pragma once

#include "kernels/batch.h"
#include "kernels/random.h"

namespace ringlet {

// What the augmentation draws for one image of a batch: a window of the input is resized, and then moved and mirrored.
struct Framing {
  Span rows;
  Span cols;
  Extent shift;
  bool mirrored = false;

  constexpr Framing(const PrepareBatch& batch, int64_t image) : rows{0, batch.in.h}, cols{0, batch.in.w} {
    const auto [crop, flip, most] = batch.augmentation;
    if (crop < 1 || flip) {
      const RandomWords words = draw(*batch.state, image, 0);
      const double share = crop + (1 - crop) * unit_interval(words[0]);
      rows = window(batch.in.h, share, words[1]);
      cols = window(batch.in.w, share, words[2]);
      mirrored = flip && words[3] % 2 == 1;
    }
    if (most > 0) {
      const RandomWords words = draw(*batch.state, image, 1);
      const auto places = static_cast<uint32_t>(2 * most + 1);
      shift = {words[0] % places - most, words[1] % places - most};
    }
  }

  // The place in the resized window that an output pixel shows. Outside the window it is black.
  constexpr int64_t line_of(int64_t p) const { return p + shift.h; }
  constexpr int64_t column_of(int64_t q, int64_t width) const { return (mirrored ? width - 1 - q : q) + shift.w; }

 private:
  static constexpr RandomWords draw(const StepState& state, int64_t image, uint32_t round) {
    return random_words(state.seed, {{round, static_cast<uint32_t>(state.first_sample + image), kAugmentStream,
                                      static_cast<uint32_t>(state.step)}});
  }

  static constexpr Span window(int64_t side, double share, uint32_t word) {
    const int64_t length = std::max<int64_t>((static_cast<int64_t>(2 * share * static_cast<double>(side)) + 1) / 2, 1);
    const int64_t first = word % static_cast<uint32_t>(side - length + 1);
    return {first, first + length};
  }
};

}  // namespace ringlet
