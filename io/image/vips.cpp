// Decoding, by libvips. This file alone is a module, which decode.cpp opens.
#include <fmt/format.h>
#include <vips/vips.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "io/image/formats.h"

namespace ringlet {
namespace {

struct Unref {
  void operator()(void* object) const { g_object_unref(object); }
};
using Picture = std::unique_ptr<VipsImage, Unref>;

void start_vips() {
  const auto ignore = [](const char*, GLogLevelFlags, const char*, void*) {};
  g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, ignore, nullptr);
  if (VIPS_INIT("ringlet") != 0) throw std::runtime_error(fmt::format("libvips: {}", vips_error_buffer()));
  vips_concurrency_set(1);  // Our threads take an image each.
  vips_cache_set_max(0);
}

void check(bool succeeded) {
  if (succeeded) return;
  const std::unique_ptr<char, void (*)(void*)> log(vips_error_buffer_copy(), g_free);
  const std::string_view lines = log.get();
  const std::string reason = lines.empty() ? "" : fmt::format(" ({})", lines.substr(0, lines.find('\n')));
  throw std::invalid_argument("the image is cut short or damaged" + reason);
}

void check_size(int64_t height, int64_t width) {
  if (height * width <= kMaxPhotoPixels) return;
  throw std::invalid_argument(
      fmt::format("an image of {}x{} is over the limit of {} pixels", height, width, kMaxPhotoPixels));
}

// libvips hands BMP to ImageMagick, which makes room for the pixels as soon as it is asked for their number.
void check_bmp_size(std::string_view bytes) {
  constexpr size_t kHeaderLengthAt = 14;
  constexpr int32_t kOldestHeaderLength = 12;  // Its sizes have 16 bits.
  struct {
    int32_t length, width, height;
  } header{};
  if (bytes.size() < kHeaderLengthAt + sizeof(header)) return;
  std::memcpy(&header, &bytes[kHeaderLengthAt], sizeof(header));
  if (header.length == kOldestHeaderLength) {
    check_size(static_cast<uint32_t>(header.width) >> 16, header.width & 0xFFFF);
  } else {
    check_size(std::abs(int64_t{header.height}), std::abs(int64_t{header.width}));
  }
}

// Reads the header. Rows are decoded when they are asked for, which must be from the top down.
Picture load(const char* loader, std::string_view bytes) {
  if (bytes.starts_with("BM")) check_bmp_size(bytes);
  VipsBlob* blob = vips_blob_new(nullptr, bytes.data(), bytes.size());
  VipsImage* loaded = nullptr;
  const int status =
      vips_call(loader, blob, &loaded, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on", VIPS_FAIL_ON_ERROR, nullptr);
  vips_area_unref(VIPS_AREA(blob));
  check(status == 0);
  Picture picture(loaded);
  check_size(picture->Ysize, picture->Xsize);
  return picture;
}

template <class... Arguments>
Picture apply(const char* operation, const Picture& input, Arguments... arguments) {
  VipsImage* output = nullptr;
  check(vips_call(operation, input.get(), &output, arguments..., nullptr) == 0);
  return Picture(output);
}

Picture upright(Picture picture) {
  if (vips_image_get_orientation(picture.get()) == 1) return picture;
  const Picture whole(vips_image_copy_memory(picture.get()));
  check(whole != nullptr);
  return apply("autorot", whole);
}

Picture as_grey_or_srgb_bytes(Picture picture) {
  const bool grey = picture->Bands < 3;
  const VipsInterpretation space = grey ? VIPS_INTERPRETATION_B_W : VIPS_INTERPRETATION_sRGB;
  if (picture->Type != space) picture = apply("colourspace", picture, space);
  if (picture->BandFmt != VIPS_FORMAT_UCHAR) picture = apply("cast", picture, VIPS_FORMAT_UCHAR);
  if (picture->Bands != (grey ? 1 : 3)) picture = apply("extract_band", picture, 0, "n", grey ? 1 : 3);
  return picture;
}

// Asking a region for strips keeps the work on this thread; libvips's own writers would hand it to another.
Image pixels_of(const Picture& picture) {
  constexpr int kStripRows = 64;
  const int height = picture->Ysize;
  const size_t row_bytes = VIPS_IMAGE_SIZEOF_LINE(picture.get());
  Image image{{height, picture->Xsize}, picture->Bands, std::vector<uint8_t>(height * row_bytes)};
  const std::unique_ptr<VipsRegion, Unref> region(vips_region_new(picture.get()));
  check(region != nullptr);
  for (int top = 0; top < height; top += kStripRows) {
    const VipsRect strip{0, top, picture->Xsize, std::min(kStripRows, height - top)};
    check(vips_region_prepare(region.get(), &strip) == 0);
    for (int y = top; y < top + strip.height; ++y)
      std::copy_n(VIPS_REGION_ADDR(region.get(), 0, y), row_bytes, &image.pixels[y * row_bytes]);
  }
  return image;
}

// With no profile to say what the inks are, each takes away its share of one light, as in Pillow. libvips would
// assume a printing press.
Image rgb_of_plain_cmyk(const Image& inks) {
  Image image{inks.size, 3, std::vector<uint8_t>(inks.size.area() * 3)};
  for (int64_t pixel = 0; pixel < inks.size.area(); ++pixel) {
    const uint8_t* cmyk = &inks.pixels[pixel * inks.channels];
    for (int light = 0; light < 3; ++light)
      image.pixels[pixel * 3 + light] = ((255 - cmyk[light]) * (255 - cmyk[3]) + 127) / 255;
  }
  return image;
}

bool is_plain_cmyk(const Picture& picture) {
  return picture->Type == VIPS_INTERPRETATION_CMYK && picture->Bands >= 4 && picture->BandFmt == VIPS_FORMAT_UCHAR &&
         vips_image_get_typeof(picture.get(), VIPS_META_ICC_NAME) == 0;
}

}  // namespace

void ringlet_decode_image(const char* loader, std::string_view bytes, Image& image) {
  static std::once_flag started;
  std::call_once(started, start_vips);
  Picture picture = upright(load(loader, bytes));
  if (is_plain_cmyk(picture)) {
    image = rgb_of_plain_cmyk(pixels_of(picture));
  } else {
    image = pixels_of(as_grey_or_srgb_bytes(std::move(picture)));
  }
}

}  // namespace ringlet
