// A module's weights as a PyTorch state_dict in a safetensors file. PyTorch's channels-first layout exists only here.
#pragma once

#include <filesystem>
#include <string>

#include "engine/model.h"

namespace ringlet {

constexpr int kModelFormatVersion = 1;

// What it takes, besides the weights, to rebuild a network and feed it.
struct ModelDescription {
  std::string model;
  Problem problem;
  Extent source_size;  // Of the images that it was trained on, before resizing.
};

// Refuses weights that are not finite, and then leaves no file.
void save_model(const std::filesystem::path& path, const Module& module, const ModelDescription& description);

// Strict: the file must have exactly the module's tensors, in their shapes. Our metadata is not needed.
void load_weights(const std::filesystem::path& path, const Module& module);

}  // namespace ringlet
