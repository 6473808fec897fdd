// The networks that come with Ringlet, one file each.
#pragma once

#include <vector>

#include "engine/model.h"

namespace ringlet {

Model softmax_model();
Model cnn_model();
Model alexnet_model();
Model flowers_model();
Model linear_model();
Model mlp_model();

inline std::vector<Model> builtin_models() {
  return {softmax_model(), cnn_model(), alexnet_model(), flowers_model(), linear_model(), mlp_model()};
}

}  // namespace ringlet
