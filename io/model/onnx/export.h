#pragma once

#include <filesystem>

#include "io/model/description.h"

namespace ringlet {

// Writes the network as ONNX, from the trace of one forward pass. Its input is `input`: images as [N, C, H, W] from 0
// to 1, or encoded rows as [N, features]. Its output is `logits`, or in regression `value`, in the target's own units.
// An op with no rule is refused by name, and no file is left.
void export_onnx(const std::filesystem::path& path, const Context& cx, Module& network,
                 const ModelDescription& description);

// Whether export_onnx() wrote this file.
bool is_exported_onnx(const std::filesystem::path& path);

}  // namespace ringlet
