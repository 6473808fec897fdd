// A checkpoint is a model file that also has the optimizer's moments, a TrainingState and a checksum. Its tensors are
// whole, unpadded and in PyTorch's layout, so it does not matter how many ranks wrote it, or on what device.
//
// All ranks call these together, between steps. Only rank 0 touches the file: tensors travel between it and the owners
// of their slices a few megabytes at a time, so no rank ever holds the whole of the optimizer's state, which under
// bf16 has the only f32 weights.
#pragma once

#include <filesystem>

#include "dist/job/group.h"
#include "dist/sharded_optimizer.h"
#include "io/model/description.h"
#include "train/run/checkpoint/training_state.h"

namespace ringlet {

std::vector<std::string> moment_names(const OptimizerSettings& settings);

// Both refuse values that are not finite, and then leave no file.
void save_model(const std::filesystem::path& path, const Metadata& metadata, const Module& network,
                const ShardedOptimizer& optimizer, Group& group);
void save_checkpoint(const std::filesystem::path& path, const ModelDescription& description, const TrainingState& state,
                     const Module& network, const ShardedOptimizer& optimizer, Group& group);

void load_checkpoint(const std::filesystem::path& path, const TrainingState& state, const Module& network,
                     ShardedOptimizer& optimizer, Group& group);

}  // namespace ringlet
