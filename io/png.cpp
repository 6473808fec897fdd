#include "io/png.h"

#include <absl/strings/escaping.h>
#include <png.h>

#include "engine/errors.h"

namespace ringlet {

std::string encode_png(const Image& image) {
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.size.w),
                   .height = static_cast<png_uint_32>(image.size.h),
                   .format = image.channels == 1 ? png_uint_32{PNG_FORMAT_GRAY} : png_uint_32{PNG_FORMAT_RGB},
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&header, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr) == 0) {
    throw failure("cannot make a {}x{} PNG: {}", image.size.h, image.size.w, header.message);
  }
  bytes.resize(size);
  return bytes;
}

std::string png_data_url(const Image& image) {
  return "data:image/png;base64," + absl::Base64Escape(encode_png(image));
}

}  // namespace ringlet
