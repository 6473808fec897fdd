// The networks that come with Ringlet.
#pragma once

#include <vector>

#include "engine/model.h"

namespace ringlet {

Model softmax_model();
Model cnn_model();
Model alexnet_model();
Model flowers_model();
Model resnet9_model();
Model resnet18_model();
Model resnet34_model();
Model resnet50_model();
Model linear_model();
Model mlp_model();

inline std::vector<Model> builtin_models() {
  return {softmax_model(),  cnn_model(),      alexnet_model(),  flowers_model(), resnet9_model(),
          resnet18_model(), resnet34_model(), resnet50_model(), linear_model(),  mlp_model()};
}

}  // namespace ringlet
