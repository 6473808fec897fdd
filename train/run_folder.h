#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "dist/placement.h"
#include "io/output_file.h"
#include "train/outcome.h"
#include "train/plan.h"

namespace ringlet {

constexpr int kRunFormatVersion = 1;

// The files of one run. Only rank 0 has one.
class RunFolder {
 public:
  // Takes --out, or makes a new folder under runs/. Refuses a folder that has a model in it.
  RunFolder(const Flags& flags, const Plan& plan, const Placement& placement, int ranks);
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model_path() const { return path_ / "model.safetensors"; }

  void log_progress(const Progress& progress);
  void log_score(int64_t step, const std::string& split, const Score& score);
  void write_summary(const Outcome& outcome) const;

 private:
  std::filesystem::path path_;
  Plan plan_;
  std::unique_ptr<nlohmann::ordered_json> setup_;  // The part of the summary that never changes.
  std::unique_ptr<OutputFile> metrics_;
};

}  // namespace ringlet
