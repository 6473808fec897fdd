#include "train/record/thumbnail.h"

#include <algorithm>

namespace ringlet {

Image thumbnail(Image image) {
  constexpr int64_t kLongestSide = 96;
  const int64_t longest = std::max({image.size.h, image.size.w, kLongestSide});
  const Extent size{ceil_div(image.size.h * kLongestSide, longest), ceil_div(image.size.w * kLongestSide, longest)};
  const int64_t channels = image.channels < 3 ? 1 : 3;
  return fit_image(std::move(image), size, channels);
}

Image thumbnail(const Data& data, const Dataset& dataset, int64_t row) {
  Image image{{data.height, data.width}, data.channels, std::vector<uint8_t>(data.sample_bytes())};
  dataset.read(row, image.pixels);
  return thumbnail(std::move(image));
}

}  // namespace ringlet
