// A module's weights as a PyTorch state_dict, channels first, in a safetensors file. The ranks that hold them write it:
// see train/run/checkpoint/file.h.
#pragma once

#include <filesystem>
#include <string>

#include "io/model/description.h"
#include "io/model/safetensors.h"

namespace ringlet {

// A checkpoint is a model file with this key in its metadata, and with more tensors, whose names have this prefix.
constexpr const char* kCheckpointKey = "checkpoint";
constexpr const char* kOptimizerPrefix = "optimizer.";

// What a model has beside its weights. A checkpoint has it too.
ModelDescription read_description(const std::filesystem::path& path);

// Strict: the file must have exactly the module's tensors, in their shapes. Our metadata is not needed. PyTorch's count
// of a batch norm's steps is passed over: nothing depends on it.
void load_weights(const std::filesystem::path& path, const Module& module);

// Some of them, from a file that fits `like`.
void load_weights(const std::filesystem::path& path, const Module& like, const std::vector<Parameter*>& parameters);

// What the file has for each of the module's parameters, or an empty shape.
std::vector<Shape> stored_shapes(const std::filesystem::path& path, const Module& module);

// The checks of load_weights(), which checkpoints share.
bool all_finite(const std::vector<float>& values);
void require_fit(const SafetensorsReader& file, const std::string& file_name, const Module& module);

}  // namespace ringlet
