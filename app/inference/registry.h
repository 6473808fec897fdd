// A registry is a folder of <name>/<version>/, with versions counted from 1. docs/inference.md has the format.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model.h"
#include "train/run/run_folder.h"

namespace ringlet {

constexpr int kRegistryFormatVersion = 1;
constexpr const char* kEntryFile = "entry.json";

// A version's entry, from its folder. Refuses the format of a later release.
nlohmann::ordered_json read_entry(const std::filesystem::path& folder);

// Refuses a --name that is not safe as a folder's and in a URL.
void require_model_name(std::string_view name);

// Keeps the model of a finished RUN or RUN:best as the next version of `name`, and returns that version's folder.
std::filesystem::path register_run(const std::string& source, const std::filesystem::path& registry,
                                   const std::string& name, const std::vector<Model>& models);

struct SavedModel {
  std::filesystem::path file;
  std::string name;  // Empty unless it is registered.
  int64_t version = 1;
};

// From RUN, RUN:best, a .safetensors file, or NAME[:VERSION] in the registry.
SavedModel find_model(const std::string& model, const std::filesystem::path& registry);

}  // namespace ringlet
