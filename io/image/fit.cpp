#include <algorithm>

#include "io/image/image.h"
#include "kernels/resize.h"

namespace ringlet {
namespace {

// The inputs of one output along one axis, with weights that sum to 1.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

std::vector<Taps> taps_of_axis(int64_t from, int64_t to) {
  std::vector<Taps> axis(to);
  for (int64_t output = 0; output < to; ++output) {
    const ResizeTaps taps(output, from, to);
    const Span inputs = taps.span();
    const float total = taps.total_weight();
    axis[output].first = inputs.begin;
    for (int64_t input = inputs.begin; input < inputs.end; ++input)
      axis[output].weights.push_back(taps.weight(input) / total);
  }
  return axis;
}

uint8_t nearest_byte(float value) { return static_cast<uint8_t>(std::min(value + 0.5F, 255.0F)); }

// Whole rows are blended first, in a loop that the compiler vectorises. That leaves one row to resize sideways.
Image resized(const Image& image, Extent size) {
  const int64_t channels = image.channels;
  const std::vector<Taps> columns = taps_of_axis(image.size.w, size.w);
  Image result{size, channels, std::vector<uint8_t>(size.area() * channels)};
  uint8_t* output = result.pixels.data();
  std::vector<float> blend(image.size.w * channels);

  for (const Taps& rows : taps_of_axis(image.size.h, size.h)) {
    std::ranges::fill(blend, 0.0F);
    const uint8_t* input = &image.pixels[rows.first * blend.size()];
    for (const float weight : rows.weights) {
      for (float& sum : blend) sum += weight * static_cast<float>(*input++);
    }
    for (const Taps& column : columns) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        float sum = 0;
        for (int64_t tap = 0; tap < std::ssize(column.weights); ++tap)
          sum += column.weights[tap] * blend[(column.first + tap) * channels + channel];
        *output++ = nearest_byte(sum);
      }
    }
  }
  return result;
}

// ITU-R BT.601, as Pillow and torchvision.
uint8_t luma(const uint8_t* rgb) { return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000; }

Image with_channels(const Image& image, int64_t channels) {
  constexpr uint8_t kOpaque = 255;
  const bool from_colour = image.channels >= 3;
  Image result{image.size, channels, std::vector<uint8_t>(image.size.area() * channels, kOpaque)};
  for (int64_t pixel = 0; pixel < image.size.area(); ++pixel) {
    const uint8_t* from = &image.pixels[pixel * image.channels];
    uint8_t* to = &result.pixels[pixel * channels];
    if (channels < 3) {
      to[0] = from_colour ? luma(from) : from[0];
    } else {
      for (int colour = 0; colour < 3; ++colour) to[colour] = from[from_colour ? colour : 0];
    }
    if (has_alpha(channels) && has_alpha(image.channels)) to[channels - 1] = from[image.channels - 1];
  }
  return result;
}

}  // namespace

Image fit_image(Image image, Extent size, int64_t channels) {
  if (image.size != size) image = resized(image, size);
  if (image.channels != channels) image = with_channels(image, channels);
  return image;
}

}  // namespace ringlet
