#include "io/data/augment.h"

#include <algorithm>
#include <cmath>

#include "io/image/image.h"
#include "kernels/random.h"

namespace ringlet {
namespace {

Span random_window(int64_t side, double share, uint32_t word) {
  const int64_t length = std::max<int64_t>(std::llround(share * static_cast<double>(side)), 1);
  const int64_t first = word % (side - length + 1);
  return {first, first + length};
}

void enlarge_window(std::span<uint8_t> pixels, Extent size, int64_t channels, Span rows, Span cols) {
  Image window{.size = {rows.size(), cols.size()}, .channels = channels};
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const std::span<const uint8_t> row = pixels.subspan((y * size.w + cols.begin) * channels, cols.size() * channels);
    window.pixels.insert(window.pixels.end(), row.begin(), row.end());
  }
  std::ranges::copy(fit_image(std::move(window), size, channels).pixels, pixels.begin());
}

void mirror(std::span<uint8_t> pixels, Extent size, int64_t channels) {
  for (int64_t y = 0; y < size.h; ++y) {
    const auto pixel = [&](int64_t x) { return pixels.subspan((y * size.w + x) * channels, channels); };
    for (int64_t x = 0; x < size.w / 2; ++x) std::ranges::swap_ranges(pixel(x), pixel(size.w - 1 - x));
  }
}

}  // namespace

void Augmentation::apply(std::span<uint8_t> pixels, Extent size, int64_t step, int64_t place) const {
  const int64_t channels = std::ssize(pixels) / size.area();
  const RandomWords words =
      random_words(seed, {{0, static_cast<uint32_t>(place), kAugmentStream, static_cast<uint32_t>(step)}});
  if (crop < 1) {
    const double share = crop + (1 - crop) * unit_interval(words[0]);
    enlarge_window(pixels, size, channels, random_window(size.h, share, words[1]),
                   random_window(size.w, share, words[2]));
  }
  if (flip && words[3] % 2 == 1) mirror(pixels, size, channels);
}

}  // namespace ringlet
