// Our weights are [O, H, W, C] and PyTorch's [O, C, H, W]. A dense layer over an image is the same, flattened, and
// tensors with other numbers of dimensions do not differ. `shape` is ours.
#pragma once

#include <vector>

#include "engine/tensor.h"

namespace ringlet {

std::vector<float> to_channels_first(const std::vector<float>& values, const Shape& shape);
std::vector<float> to_channels_last(const std::vector<float>& values, const Shape& shape);

}  // namespace ringlet
