// A module's weights as a PyTorch state_dict, channels first, in a safetensors file.
#pragma once

#include <filesystem>
#include <string>

#include "io/model/description.h"
#include "io/model/safetensors.h"

namespace ringlet {

// A checkpoint is a model file with this key in its metadata, and with more tensors, whose names have this prefix.
constexpr const char* kCheckpointKey = "checkpoint";
constexpr const char* kOptimizerPrefix = "optimizer.";

// Both refuse weights that are not finite, and then leave no file.
void save_weights(const std::filesystem::path& path, const Module& module, const Metadata& metadata);
void save_model(const std::filesystem::path& path, const Module& module, const ModelDescription& description);

// What save_model() wrote beside the weights. A checkpoint has it too.
ModelDescription read_description(const std::filesystem::path& path);

// Strict: the file must have exactly the module's tensors, in their shapes. Our metadata is not needed.
void load_weights(const std::filesystem::path& path, const Module& module);

// The checks of save_model() and of load_weights(), which checkpoints share. `saving` is the kind of file.
void require_finite(const std::vector<float>& values, const std::string& tensor, std::string_view saving);
void require_fit(const SafetensorsReader& file, const std::string& file_name, const Module& module);

}  // namespace ringlet
