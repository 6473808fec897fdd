#pragma once

#include "io/data/classes.h"
#include "io/data/paths.h"

namespace ringlet {

std::string read_photo(const std::string& path);  // Still encoded. A file past the limit is refused.

// A folder of images for each class, with or without folders for the splits above them. For prediction, any images.
Data load_image_folders(const Listing& listing, const DataOptions& options, Labels& labels);

}  // namespace ringlet
