// The image formats that are decoded. All are plain rasters: nothing that can run a script or name another file.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/image/image.h"
#include "io/limits.h"

namespace ringlet {

constexpr int64_t kMaxPhotoPixels = kMaxImageSide * kMaxImageSide;
constexpr int64_t kMaxPhotoBytes = int64_t{256} << 20;

// The libvips operation that loads these bytes, told by their first dozen; null if they are no image.
const char* loader_for(std::string_view bytes);

// All that the module built from vips.cpp exports. What it throws does not name the image.
extern "C" void ringlet_decode_image(const char* loader, std::string_view bytes, bool header_only, Raster& raster);

}  // namespace ringlet
