#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "dist/job/placement.h"
#include "io/folder_lock.h"
#include "io/output_file.h"
#include "train/plan/plan.h"
#include "train/run/checkpoint/folder.h"
#include "train/run/summary.h"

namespace ringlet {

constexpr int kRunFormatVersion = 1;
constexpr const char* kModelFile = "model.safetensors";
constexpr const char* kBestFile = "best.safetensors";
constexpr const char* kSummaryFile = "summary.json";
constexpr const char* kMetricsFile = "metrics.jsonl";
constexpr const char* kCheckpointsFolder = "checkpoints";

// Both refuse what Ringlet did not write, and the format of a later release.
nlohmann::ordered_json read_versioned_json(const std::filesystem::path& file, int newest_format);
nlohmann::ordered_json read_summary(const std::filesystem::path& folder);  // A job that was killed reads as failed.

// The model file of RUN or of RUN:best. Any other name comes back as it is.
std::filesystem::path weights_named(const std::string& name);

// The files of one run. Only rank 0 has one.
class RunFolder {
 public:
  // Refuses a folder with somebody else's files in the way, and keeps other jobs out. Nothing changes until open().
  explicit RunFolder(const Flags& flags);
  ~RunFolder();

  // Makes the folders, a new one under runs/ if there is no --out, and drops the metrics from after the plan's start.
  void open(const Flags& flags, const RunIdentity& identity, const Plan& plan, const Placement& placement, int ranks);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model_path() const { return path_ / kModelFile; }
  std::filesystem::path best_path() const { return path_ / kBestFile; }
  std::filesystem::path summary_path() const { return path_ / kSummaryFile; }
  std::filesystem::path report_path() const { return path_ / "report.html"; }
  std::filesystem::path events_path() const { return events_.empty() ? path_ / "tensorboard" : events_; }
  CheckpointFolder checkpoints() const;
  bool has_model() const;

  void log_progress(const Progress& progress);
  void log_score(int64_t step, const std::string& split, const Score& score);
  bool had_score(int64_t step, const std::string& split) const;  // From before this start.
  void sync_metrics() { metrics_->sync(); }
  void write_summary(const RunSummary& result) const;

 private:
  void require_own_files() const;
  void lock_what_exists();

  std::filesystem::path path_;
  std::filesystem::path checkpoints_;  // These two are empty unless they were moved.
  std::filesystem::path events_;
  std::optional<FolderLock> lock_;
  std::optional<FolderLock> checkpoints_lock_;
  Plan plan_;
  std::set<std::string> scored_at_start_;
  std::unique_ptr<nlohmann::ordered_json> setup_;  // The part of the summary that never changes.
  std::unique_ptr<OutputFile> metrics_;
};

}  // namespace ringlet
