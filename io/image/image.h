#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/descriptors.h"

namespace ringlet {

// Bytes by height, width and channel.
struct Image {
  Extent size;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;
};

// Any common format, whatever its name: upright by its EXIF orientation, with alpha dropped, as 8-bit grey or sRGB.
// `name` is what errors call it. An image past the limits is refused from its header.
Image decode_image(std::string_view bytes, const std::string& name);

// Resized as kernels/resize.h says and rounded to bytes, with grey repeated or colour mixed down to `channels`.
Image fit_image(Image image, Extent size, int64_t channels);

}  // namespace ringlet
