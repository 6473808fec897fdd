#include <algorithm>

#include "engine/errors.h"
#include "io/image/image.h"

namespace ringlet {
namespace {

// The most by which two pixels differ in any channel.
int contrast_of(const Image& image) {
  int contrast = 0;
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    uint8_t least = UINT8_MAX;
    uint8_t most = 0;
    for (size_t i = channel; i < image.pixels.size(); i += image.channels) {
      least = std::min(least, image.pixels[i]);
      most = std::max(most, image.pixels[i]);
    }
    contrast = std::max(contrast, most - least);
  }
  return contrast;
}

Image on_background(const Image& image, Background background, const std::string& name) {
  constexpr int kFaint = 32;
  constexpr int kPlainToSee = 128;
  const int64_t colours = image.channels - 1;
  const int ground = background == Background::black ? 0 : UINT8_MAX;
  const bool drop_alpha = background == Background::none;
  Image flat{image.size, colours, std::vector<uint8_t>(image.size.area() * colours)};
  uint8_t* to = flat.pixels.data();
  for (auto pixel = image.pixels.begin(); pixel != image.pixels.end(); pixel += image.channels) {
    const int alpha = drop_alpha ? UINT8_MAX : pixel[colours];
    for (int64_t colour = 0; colour < colours; ++colour)
      *to++ = (pixel[colour] * alpha + ground * (UINT8_MAX - alpha) + UINT8_MAX / 2) / UINT8_MAX;
  }
  if (contrast_of(flat) < kFaint && contrast_of(image) >= kPlainToSee) {
    throw bad_input(
        "{}: it is transparent, and its picture does not show with --background {}; the choices are white, "
        "black and none",
        name, word_for(background));
  }
  return flat;
}

bool is_alpha(const Image& image, size_t place) {
  return has_alpha(image.channels) && (place + 1) % image.channels == 0;
}

}  // namespace

void interleave(std::span<uint8_t> pixels, int64_t channels) {
  const std::vector<uint8_t> planes(pixels.begin(), pixels.end());
  const int64_t area = std::ssize(pixels) / channels;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t pixel = 0; pixel < area; ++pixel) pixels[pixel * channels + channel] = planes[channel * area + pixel];
  }
}

void Raster::add_to(PixelRange& range) const {
  range.sixteen_bits = depth == Depth::sixteen_bits;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_alpha(image, i)) range.add(values[i]);
  }
}

Image to_image(Raster raster, const std::string& name, const PixelRules& rules, int64_t channels) {
  Image& image = raster.image;
  if (raster.depth != Raster::Depth::bytes) {
    PixelRange range;
    raster.add_to(range);
    const double white = range.white(rules, name);
    const double opaque = range.sixteen_bits ? UINT16_MAX : white;
    image.pixels.resize(raster.values.size());
    for (size_t i = 0; i < image.pixels.size(); ++i)
      image.pixels[i] = to_byte(raster.values[i], is_alpha(image, i) ? opaque : white);
  }
  if (!has_alpha(image.channels) || has_alpha(channels)) return std::move(image);
  return on_background(image, rules.background.value_or(Background::white), name);
}

}  // namespace ringlet
