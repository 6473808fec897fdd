#include "app/inference/registry.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "app/inference/predictor.h"
#include "engine/errors.h"
#include "io/output_file.h"
#include "train/run/run_folder.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr size_t kLongestName = 100;

bool is_model_name(std::string_view name) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name.size() <= kLongestName && absl::ascii_isalnum(name[0]) &&
         std::ranges::all_of(name, is_allowed);
}

// 0 if the text is not a version.
int64_t version_in(const std::string& text) {
  int version = 0;
  return absl::SimpleAtoi(text, &version) && version > 0 && std::to_string(version) == text ? version : 0;
}

// 0 if there is none.
int64_t latest_version(const fs::path& versions) {
  int64_t latest = 0;
  std::error_code no_such_folder;
  for (const fs::path& folder : fs::directory_iterator(versions, no_such_folder)) {
    if (fs::exists(folder / kEntryFile)) latest = std::max(latest, version_in(folder.filename()));
  }
  return latest;
}

// A hidden folder in which a version is put together. It becomes the version by one rename, which fails if another
// process has taken that number: so a version is whole or absent, and no lock is needed.
class Draft {
 public:
  explicit Draft(const fs::path& versions) : path_(versions / fmt::format(".draft-{:08x}", std::random_device()())) {
    std::error_code problem;
    if (!fs::create_directories(path_, problem))
      throw bad_input("--registry: cannot create a folder in {}: {}", versions.string(), problem.message());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

  fs::path publish() {
    for (const fs::path& file : fs::directory_iterator(path_)) OutputFile(file, OutputFile::Mode::append).sync();
    sync_folder(path_);
    const fs::path versions = path_.parent_path();
    for (int64_t version = latest_version(versions) + 1;; ++version) {
      fs::path folder = versions / std::to_string(version);
      std::error_code problem;
      fs::rename(path_, folder, problem);
      if (!problem) {
        sync_folder(versions);
        return folder;
      }
      if (!fs::exists(folder)) throw failure("cannot create {}: {}", folder.string(), problem.message());
    }
  }

 private:
  fs::path path_;
};

void write_entry(const fs::path& folder, const fs::path& run) {
  const Json entry{{"format_version", kRegistryFormatVersion},
                   {"registered", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))},
                   {"run", fs::canonical(run).string()},
                   {"ringlet", RINGLET_VERSION}};
  OutputFile(folder / kEntryFile).write(entry.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

// The scores at the end of a run are not those of its best model.
void describe_best(const fs::path& folder) {
  Json summary = read_summary(folder);
  if (summary.at("steps") == summary.at("best").at("step")) return;
  summary["steps"] = summary["best"]["step"];
  summary.erase("test");
  for (const char* key : {"loss", "mse", "accuracy"}) {
    if (!summary["validation"].contains(key)) continue;
    summary["validation"][key] = summary["best"][std::string_view(key) == "mse" ? "loss" : key];
  }
  AtomicFile file(folder / kSummaryFile);
  file.write(summary.dump(2) + "\n");
  file.commit();
}

SavedModel registered_model(const fs::path& folder) {
  if (!fs::exists(folder / kEntryFile)) {
    throw bad_input("{}: has no version {}; the latest is {}", folder.parent_path().string(),
                    folder.filename().string(), latest_version(folder.parent_path()));
  }
  read_entry(folder);
  const fs::path whole = fs::canonical(folder);
  return {folder / kModelFile, whole.parent_path().filename(), std::max<int64_t>(version_in(whole.filename()), 1)};
}

}  // namespace

Json read_entry(const fs::path& folder) { return read_versioned_json(folder / kEntryFile, kRegistryFormatVersion); }

void require_model_name(std::string_view name) {
  if (is_model_name(name)) return;
  throw bad_input(
      "--name must be up to {} letters, digits, '-', '_' and '.', starting with a letter or digit, not \"{}\"",
      kLongestName, name);
}

fs::path register_run(const std::string& source, const fs::path& registry, const std::string& name,
                      const std::vector<Model>& models) {
  require_model_name(name);
  const fs::path named = weights_named(source);
  const bool takes_best = named.filename() == kBestFile;
  const fs::path run = takes_best ? named.parent_path() : fs::path(source);
  const fs::path model = run / (takes_best ? kBestFile : kModelFile);
  if (!fs::exists(run / kSummaryFile))
    throw bad_input("{}: not a run folder: it has no {}", run.string(), kSummaryFile);
  if (const Json status = read_summary(run)["status"]; status != "finished")
    throw bad_input("{}: only a finished run can be registered, and its status is {}", run.string(), status.dump());
  Predictor predictor(model, models, DeviceChoice::cpu);

  Draft draft(registry / name);
  fs::copy_file(model, draft.path() / kModelFile);
  fs::copy_file(run / kSummaryFile, draft.path() / kSummaryFile);
  if (takes_best) describe_best(draft.path());
  try {
    predictor.export_to_onnx(draft.path() / "model.onnx");
  } catch (const Error& error) {
    if (error.cause() != Error::Cause::bad_input) throw;
    fmt::print(stderr, "Warning: this version has no ONNX file: {}\n", error.what());
  }
  write_entry(draft.path(), run);
  return draft.publish();
}

SavedModel find_model(const std::string& model, const fs::path& registry) {
  const fs::path path = model;
  std::error_code unreadable;
  if (fs::exists(path, unreadable) && !fs::is_directory(path)) return {path};
  if (fs::exists(path / kEntryFile, unreadable)) return registered_model(path);
  if (const fs::path file = weights_named(model); file != path) return {file};
  if (const int64_t latest = latest_version(path)) return registered_model(path / std::to_string(latest));

  // Any other folder may share a registered model's name by chance, as the data's often does.
  const size_t colon = model.find(':');
  const std::string name = model.substr(0, colon);
  if (const int64_t latest = is_model_name(name) ? latest_version(registry / name) : 0) {
    const std::string version = colon == std::string::npos ? "latest" : model.substr(colon + 1);
    if (version != "latest" && version_in(version) == 0)
      throw bad_input("{}: a version is a number from 1, or \"latest\"", model);
    return registered_model(registry / name / (version == "latest" ? std::to_string(latest) : version));
  }

  if (fs::exists(path / kSummaryFile, unreadable)) {
    throw bad_input("{}: the run has no {}, and its status is {}; resume it, or name one of its checkpoints", model,
                    kModelFile, read_summary(path)["status"].dump());
  }
  if (fs::exists(path, unreadable)) throw bad_input("{}: not a run folder: it has no {}", model, kModelFile);
  throw bad_input("{}: no such file or folder{}", model,
                  is_model_name(name) ? fmt::format(", nor a model in the registry \"{}\"", registry.string()) : "");
}

}  // namespace ringlet
