// Our tensors are [N, H, W, C], and those of PyTorch and ONNX [N, C, H, W]. A dense layer over an image is the same,
// flattened, and tensors with other numbers of dimensions do not differ. `shape` is always ours.
#pragma once

#include <vector>

#include "engine/tensor.h"

namespace ringlet {

Shape channels_first(const Shape& shape);

std::vector<float> to_channels_first(const std::vector<float>& values, const Shape& shape);
std::vector<float> to_channels_last(const std::vector<float>& values, const Shape& shape);

}  // namespace ringlet
