#pragma once

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/data/paths.h"

namespace ringlet {

// Whether a file is called something like train-images-idx3-ubyte.
bool has_mnist_name(const std::filesystem::path& file);

// Pairs the image and label files of a set like MNIST.
Data load_idx_set(const Listing& listing, Purpose purpose);

}  // namespace ringlet
