#include "train/run/run_folder.h"

#include <fmt/chrono.h>

#include <cstring>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/model/description.h"
#include "train/plan/devices.h"
#include "train/record/report/report.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kLockFile = ".lock";

// Creating the folder is the test for whether its name is free, so jobs that start together get one each.
fs::path new_run_folder(const std::string& model) {
  std::error_code problem;  // Comes up again, with its message, when the folder is used.
  const std::time_t now = std::time(nullptr);
  const std::string stem = fmt::format("runs/{}-{:%Y%m%d-%H%M%S}", model, *std::localtime(&now));
  fs::path path = stem;
  for (int copy = 2; !fs::create_directories(path, problem) && !problem; ++copy)
    path = fmt::format("{}-{}", stem, copy);
  return path;
}

Json metrics_line(int64_t step, int64_t epoch, const std::string& split, const Score& score) {
  Json line{{"step", step}, {"epoch", epoch}, {"split", split}};
  line.update(json_of(score));
  line["loss"] = score.loss;
  return line;
}

// A job that was killed has logged steps that will be done again, and may have left half a line.
// Returns the splits that have a line at `step` itself.
std::set<std::string> drop_lines_after(const fs::path& metrics, int64_t step) {
  std::set<std::string> splits;
  if (!fs::is_regular_file(metrics)) return splits;
  std::ifstream file(metrics);
  uintmax_t kept = 0;
  for (std::string text; std::getline(file, text) && !file.eof(); kept += text.size() + 1) {
    const Json line = Json::parse(text, nullptr, false);
    if (!line.is_object() || line.value("step", step + 1) > step) break;
    if (line.at("step") == step) splits.insert(line.value("split", ""));
  }
  fs::resize_file(metrics, kept);
  return splits;
}

void create(const fs::path& folder, std::string_view flag) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem) throw bad_input("{}: cannot create the folder {}: {}", flag, folder.string(), problem.message());
}

// A kill may have cut the last line short, and a power cut may have left zeros.
bool has_only_metrics(const fs::path& metrics) {
  constexpr std::string_view kStart = R"({"step":)";
  std::ifstream file(metrics);
  for (std::string text; std::getline(file, text);) {
    const std::string_view line = text.c_str();
    if (!line.starts_with(kStart) && !kStart.starts_with(line)) return false;
  }
  return true;
}

}  // namespace

Json read_versioned_json(const fs::path& file, int newest_format) {
  std::ifstream text(file);
  if (!text) throw bad_input("{}: {}", file.string(), std::strerror(errno));
  Json record = Json::parse(text, nullptr, false);
  if (!record.is_object() || !record["format_version"].is_number_integer())
    throw bad_input("{}: damaged, or not written by Ringlet", file.string());
  if (record["format_version"] > newest_format) {
    throw bad_input("{}: has format version {}, and this Ringlet reads up to {}; upgrade it", file.string(),
                    record["format_version"].dump(), newest_format);
  }
  return record;
}

// A job that is killed can write nothing, but loses its lock. That is tried first, since a job may end in between.
Json read_summary(const fs::path& folder) {
  const bool has_no_job = FolderLock::is_abandoned(folder / kLockFile);
  Json summary = read_versioned_json(folder / kSummaryFile, kRunFormatVersion);
  if (has_no_job && summary["status"] == "running")
    summary.update({{"status", "failed"}, {"error", "the job was killed, or one of its ranks crashed"}});
  return summary;
}

fs::path weights_named(const std::string& name) {
  constexpr std::string_view kBest = ":best";
  std::error_code unreadable;
  if (!name.empty() && fs::exists(fs::path(name) / kModelFile, unreadable)) return fs::path(name) / kModelFile;
  if (!name.ends_with(kBest) || fs::exists(name, unreadable)) return name;
  const fs::path run = name.substr(0, name.size() - kBest.size());
  if (fs::exists(run / kBestFile, unreadable)) return run / kBestFile;
  if (!fs::exists(run / kSummaryFile, unreadable)) throw bad_input("{}: {} is not a run folder", name, run.string());
  throw bad_input("{}: the run has no {}, which takes a validation score; train with --val-split", name, kBestFile);
}

RunFolder::RunFolder(const Flags& flags)
    : path_(flags.out), checkpoints_(flags.checkpoint_dir), events_(flags.log_dir) {
  if (!path_.empty()) require_own_files();
  lock_what_exists();
}

// The summary is written first, so without it no file here is a run's.
void RunFolder::require_own_files() const {
  bool is_run = false;
  require_replaceable(summary_path(), "--out", "a summary", [&] {
    const Json summary = read_versioned_json(summary_path(), INT32_MAX);
    return is_run = summary.contains("data_fingerprint") && summary.contains("settings");
  });
  const auto require = [&](const fs::path& file, std::string_view kind, bool (*is_ours)(const fs::path&)) {
    require_replaceable(file, "--out", kind, [&] { return is_run && is_ours(file); });
  };
  require(path_ / kMetricsFile, "a run's metrics file", has_only_metrics);
  require(report_path(), "a run's report", is_report);
  for (const fs::path& model : {model_path(), best_path()}) {
    require(model, "a run's model",
            [](const fs::path& file) { return has_description(SafetensorsReader(file).metadata()); });
  }
}

bool RunFolder::has_model() const { return !path_.empty() && fs::exists(model_path()) && !fs::is_empty(model_path()); }

void RunFolder::lock_what_exists() {
  std::error_code missing;
  if (!lock_ && fs::is_directory(path_, missing)) lock_.emplace(path_, kLockFile, "--out");
  // Also the run folder's own checkpoints/, since another job may name that as its --checkpoint-dir.
  if (const fs::path folder = checkpoints().path(); !checkpoints_lock_ && fs::is_directory(folder, missing))
    checkpoints_lock_.emplace(folder, ".checkpoints.lock", checkpoints_.empty() ? "--out" : "--checkpoint-dir");
}

CheckpointFolder RunFolder::checkpoints() const {
  return CheckpointFolder(checkpoints_.empty() && !path_.empty() ? path_ / kCheckpointsFolder : checkpoints_);
}

void RunFolder::open(const Flags& flags, const RunIdentity& identity, const Plan& plan, const Placement& placement,
                     int ranks) {
  plan_ = plan;
  setup_ = std::make_unique<Json>(Json{{"ranks", ranks},
                                       {"device", placement.on_gpu() ? "cuda" : "cpu"},
                                       {"link", name_of(placement.link)},
                                       {"graph", uses_graph(flags, placement)},
                                       {"threads", placement.threads},
                                       {"settings", Json::parse(identity.settings)},
                                       {"data_fingerprint", identity.data},
                                       {"test_fingerprint", identity.test}});
  if (!identity.init.empty()) (*setup_)["init_checksum"] = identity.init;
  if (!identity.changes.empty()) (*setup_)["changes"] = identity.changes;
  if (path_.empty()) path_ = new_run_folder(flags.model);
  create(path_, "--out");
  create(checkpoints().path(), "--checkpoint-dir");
  create(events_path(), "--log-dir");

  // Two jobs that start together both find no folder. The second to get here must not take it for empty.
  const bool new_folder = !lock_;
  const bool new_checkpoints = !checkpoints_lock_;
  lock_what_exists();
  if ((new_folder && fs::exists(summary_path())) || (new_checkpoints && checkpoints().newest_sound().state)) {
    throw bad_input("--out: {} came into use by another job while this one was starting", path_.string());
  }

  checkpoints().tidy(plan.epochs.start.step);
  scored_at_start_ = drop_lines_after(path_ / kMetricsFile, plan.epochs.start.step);
  metrics_ = std::make_unique<OutputFile>(path_ / kMetricsFile, OutputFile::Mode::append);
}

RunFolder::~RunFolder() = default;

// No timings go here, so that the same command writes the same file.
void RunFolder::log_progress(const Progress& progress) {
  Json line = metrics_line(progress.step, plan_.epoch_of(progress.step), "train", progress.score);
  line["lr"] = progress.learning_rate;
  line["gradient_norm"] = progress.gradient_norm;
  metrics_->write(line.dump() + "\n");
}

void RunFolder::log_score(int64_t step, const std::string& split, const Score& score) {
  metrics_->write(metrics_line(step, plan_.epoch_of(step), split, score).dump() + "\n");
}

bool RunFolder::had_score(int64_t step, const std::string& split) const {
  return step == plan_.epochs.start.step && scored_at_start_.contains(split);
}

void RunFolder::write_summary(const RunSummary& result) const {
  Json summary{{"format_version", kRunFormatVersion}, {"status", result.status}, {"steps", result.steps}};
  if (!result.error.empty()) summary["error"] = result.error;
  if (!result.stop_reason.empty()) summary["stopped_by"] = result.stop_reason;
  if (result.resumed_from > 0) summary["resumed_from"] = result.resumed_from;
  summary.update(*setup_);
  summary["parameters"] = result.parameters;
  summary["samples_per_second"] = result.samples_per_second;
  summary["optimizer_state_bytes"] = result.optimizer_state_bytes;
  summary["peak_memory_bytes"] = result.peak_memory_bytes;
  summary["tensor_memory_bytes"] = result.tensor_memory_bytes;
  summary["input_wait_share"] = result.input_wait_share;
  if (result.skipped_images > 0) summary["skipped_images"] = result.skipped_images;
  if (result.train) summary["train"] = json_of(*result.train);
  if (result.validation) summary["validation"] = json_of(*result.validation);
  if (result.test) summary["test"] = json_of(*result.test);
  if (result.baseline) summary["baseline"] = json_of(*result.baseline);
  if (result.best.step > 0) summary["best"] = {{"step", result.best.step}, {"loss", result.best.loss}};
  if (result.best.accuracy) summary["best"]["accuracy"] = *result.best.accuracy;

  AtomicFile file(summary_path());
  file.write(summary.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");  // Paths need not be UTF-8.
  file.commit();
}

}  // namespace ringlet
