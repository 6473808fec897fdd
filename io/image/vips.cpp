// Decoding, by libvips. This file alone is a module, which decode.cpp opens.
#include <fmt/format.h>
#include <vips/vips.h>

#include <algorithm>
#include <array>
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
  const bool takes_source = std::string_view(loader).ends_with("_source");
  VipsBlob* blob = vips_blob_new(nullptr, bytes.data(), bytes.size());
  const std::unique_ptr<VipsSource, Unref> source(takes_source ? vips_source_new_from_blob(blob) : nullptr);
  VipsImage* loaded = nullptr;
  const int status = vips_call(loader, takes_source ? static_cast<void*>(source.get()) : blob, &loaded, "access",
                               VIPS_ACCESS_SEQUENTIAL, "fail_on", VIPS_FAIL_ON_ERROR, nullptr);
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

// Inks, or a space that is not red, green and blue.
bool needs_conversion(const Picture& picture) {
  constexpr std::array kSpaces{VIPS_INTERPRETATION_CMYK, VIPS_INTERPRETATION_LAB, VIPS_INTERPRETATION_LABQ,
                               VIPS_INTERPRETATION_LABS, VIPS_INTERPRETATION_XYZ};
  return std::ranges::count(kSpaces, picture->Type) > 0;
}

// A Netpbm file states the value of white, which libvips passes on and does not apply.
Picture with_stated_white(Picture picture) {
  double white = 0;
  if (vips_image_get_typeof(picture.get(), "ppm-max-value") != 0)
    vips_image_get_double(picture.get(), "ppm-max-value", &white);
  if (white <= 0 || white == UINT8_MAX || white == UINT16_MAX) return picture;
  VipsImage* scaled = nullptr;
  check(vips_linear1(picture.get(), &scaled, UINT8_MAX / white, 0.5, "uchar", TRUE, nullptr) == 0);
  return Picture(scaled);
}

// Asking a region for strips keeps the work on this thread; libvips's own writers would hand it to another.
template <class Value>
std::vector<Value> values_of(const Picture& picture) {
  constexpr int kStripRows = 64;
  const int height = picture->Ysize;
  const size_t row_values = VIPS_IMAGE_N_ELEMENTS(picture.get());
  std::vector<Value> values(height * row_values);
  const std::unique_ptr<VipsRegion, Unref> region(vips_region_new(picture.get()));
  check(region != nullptr);
  for (int top = 0; top < height; top += kStripRows) {
    const VipsRect strip{0, top, picture->Xsize, std::min(kStripRows, height - top)};
    check(vips_region_prepare(region.get(), &strip) == 0);
    for (int y = top; y < top + strip.height; ++y)
      std::memcpy(&values[y * row_values], VIPS_REGION_ADDR(region.get(), 0, y), row_values * sizeof(Value));
  }
  return values;
}

// With no profile to say what the inks are, each takes away its share of one light, as in Pillow. libvips would
// assume a printing press.
std::vector<uint8_t> rgb_of_plain_cmyk(const Picture& picture) {
  const std::vector<uint8_t> inks = values_of<uint8_t>(picture);
  std::vector<uint8_t> lights;
  lights.reserve(inks.size());
  for (auto cmyk = inks.begin(); cmyk != inks.end(); cmyk += picture->Bands) {
    for (int light = 0; light < 3; ++light) lights.push_back(((255 - cmyk[light]) * (255 - cmyk[3]) + 127) / 255);
  }
  return lights;
}

bool is_plain_cmyk(const Picture& picture) {
  return picture->Type == VIPS_INTERPRETATION_CMYK && picture->Bands >= 4 && picture->BandFmt == VIPS_FORMAT_UCHAR &&
         vips_image_get_typeof(picture.get(), VIPS_META_ICC_NAME) == 0;
}

}  // namespace

void ringlet_decode_image(const char* loader, std::string_view bytes, bool header_only, Raster& raster) {
  static std::once_flag started;
  std::call_once(started, start_vips);
  Picture picture = with_stated_white(load(loader, bytes));
  const bool plain_cmyk = is_plain_cmyk(picture);
  if (!plain_cmyk && needs_conversion(picture)) picture = apply("colourspace", picture, VIPS_INTERPRETATION_sRGB);

  Image& image = raster.image;
  image = {{picture->Ysize, picture->Xsize}, plain_cmyk ? 3 : picture->Bands};
  if (vips_image_get_orientation_swap(picture.get()) != 0) std::swap(image.size.h, image.size.w);
  if (image.channels > kMaxImageChannels)
    throw std::invalid_argument(
        fmt::format("its {} channels are over the limit of {}", image.channels, kMaxImageChannels));
  if (picture->BandFmt != VIPS_FORMAT_UCHAR)
    raster.depth = picture->BandFmt == VIPS_FORMAT_USHORT ? Raster::Depth::sixteen_bits : Raster::Depth::numbers;
  if (header_only) return;

  picture = upright(std::move(picture));
  if (raster.depth == Raster::Depth::bytes) {
    image.pixels = plain_cmyk ? rgb_of_plain_cmyk(picture) : values_of<uint8_t>(picture);
  } else {
    raster.values = values_of<float>(apply("cast", picture, VIPS_FORMAT_FLOAT));
  }
}

}  // namespace ringlet
