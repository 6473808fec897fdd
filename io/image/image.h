#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/image/pixel_rules.h"
#include "kernels/geometry.h"

namespace ringlet {

// Bytes by height, width and channel. One or two channels are grey and three or four colour; the extra one is alpha.
struct Image {
  Extent size;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;
};

inline bool has_alpha(int64_t channels) { return channels % 2 == 0; }

// From a plane of each channel to that order.
void interleave(std::span<uint8_t> pixels, int64_t channels);

// An image as its file has it, which may be deeper than bytes.
struct Raster {
  enum class Depth { bytes, sixteen_bits, numbers };

  Image image;
  Depth depth = Depth::bytes;
  std::vector<float> values;  // Instead of image.pixels, unless they are bytes.

  void add_to(PixelRange& range) const;  // All but alpha.
};

std::string read_photo(const std::string& path);  // Still encoded. A file past the limit is refused.

// Any common format, whatever its name: upright by its EXIF orientation, as grey or sRGB. `name` is what errors call
// it. An image past the limits is refused from its header, and with `header_only` no more than that is read.
Raster decode_raster(std::string_view bytes, const std::string& name, bool header_only = false);

// As bytes, and laid on the background unless the network that it is for has `channels` that include alpha.
Image to_image(Raster raster, const std::string& name, const PixelRules& rules, int64_t channels);

inline Image decode_image(std::string_view bytes, const std::string& name, const PixelRules& rules = {},
                          int64_t channels = 3) {
  return to_image(decode_raster(bytes, name), name, rules, channels);
}

// Resized as kernels/resize.h says and rounded to bytes, with grey repeated or colour mixed down to `channels`.
Image fit_image(Image image, Extent size, int64_t channels);

}  // namespace ringlet
