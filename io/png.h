#pragma once

#include <string>

#include "io/image/image.h"

namespace ringlet {

// The bytes of a PNG file, of a grey or RGB image.
std::string encode_png(const Image& image);

// The same as a "data:" URL, for a page that needs no other file.
std::string png_data_url(const Image& image);

}  // namespace ringlet
