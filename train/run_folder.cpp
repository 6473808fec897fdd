#include "train/run_folder.h"

#include <fmt/chrono.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "engine/errors.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

// Creating the folder is the test for whether its name is free, so jobs that start together get one each.
fs::path new_run_folder(const std::string& model, std::error_code& problem) {
  const std::time_t now = std::time(nullptr);
  const std::string stem = fmt::format("runs/{}-{:%Y%m%d-%H%M%S}", model, *std::localtime(&now));
  fs::path path = stem;
  for (int copy = 2; !fs::create_directories(path, problem) && !problem; ++copy)
    path = fmt::format("{}-{}", stem, copy);
  return path;
}

// The shortest decimal that means this float: 0.9, not 0.8999999761581421.
double as_typed(float value) { return std::stod(fmt::format("{}", value)); }

Json settings_of(const Flags& flags, const Plan& plan) {
  return {{"model", flags.model},
          {"data", flags.data},
          {"classes", plan.problem.classes},
          {"val_split", flags.val_split.value_or(0)},
          {"image_size", {plan.problem.height, plan.problem.width}},
          {"init", flags.init.empty() ? Json() : Json(flags.init)},
          {"batch_size", plan.batch_size},
          {"epochs", plan.epoch_of(plan.steps)},
          {"max_steps", plan.steps},
          {"optimizer", name_of(plan.optimizer.rule)},
          {"lr", plan.schedule.peak},
          {"momentum", as_typed(plan.optimizer.momentum)},
          {"weight_decay", as_typed(plan.optimizer.weight_decay)},
          {"clip_norm", as_typed(plan.optimizer.clip_norm)},
          {"schedule", name_of(plan.schedule.decay)},
          {"warmup_steps", plan.schedule.warmup_steps},
          {"dropout", flags.dropout ? Json(*flags.dropout) : Json()},
          {"seed", flags.seed},
          {"shuffle", !flags.no_shuffle},
          {"precision", flags.precision},
          {"kernels", flags.kernels},
          {"collective", flags.collective},
          {"log_every", plan.log_every},
          {"eval_every", flags.no_eval ? Json() : Json(plan.eval_every)}};
}

Json to_json(const Score& score) {
  return {{"count", score.count}, {"loss", score.loss}, {"accuracy", score.accuracy}};
}

Json metrics_line(int64_t step, int64_t epoch, const std::string& split, const Score& score) {
  Json line{{"step", step}, {"epoch", epoch}, {"split", split}};
  line.update(to_json(score));
  return line;
}

}  // namespace

RunFolder::RunFolder(const Flags& flags, const Plan& plan, const Placement& placement, int ranks)
    : path_(flags.out),
      plan_(plan),
      setup_(std::make_unique<Json>(Json{{"ranks", ranks},
                                         {"device", placement.on_gpu() ? "cuda" : "cpu"},
                                         {"link", name_of(placement.link)},
                                         {"graph", uses_graph(flags, placement)},
                                         {"threads", placement.threads},
                                         {"settings", settings_of(flags, plan)}})) {
  std::error_code problem;
  if (path_.empty()) {
    path_ = new_run_folder(flags.model, problem);
  } else {
    fs::create_directories(path_, problem);
  }
  if (problem) throw bad_input("--out: cannot create the folder {}: {}", path_.string(), problem.message());
  if (fs::exists(model_path(), problem))
    throw bad_input("--out: {} holds a trained model already; name another folder", path_.string());

  try {
    metrics_ = std::make_unique<OutputFile>(path_ / "metrics.jsonl");
  } catch (const Error& error) {
    throw bad_input("--out: {}", error.what());
  }
}

RunFolder::~RunFolder() = default;

// No timings go here, so that the same command writes the same file.
void RunFolder::log_progress(const Progress& progress) {
  Json line = metrics_line(progress.step, plan_.epoch_of(progress.step), "train", progress.score);
  line["lr"] = progress.learning_rate;
  metrics_->write(line.dump() + "\n");
}

void RunFolder::log_score(int64_t step, const std::string& split, const Score& score) {
  metrics_->write(metrics_line(step, plan_.epoch_of(step), split, score).dump() + "\n");
}

void RunFolder::write_summary(const Outcome& outcome) const {
  Json summary{{"format_version", kRunFormatVersion}, {"status", outcome.status}, {"steps", outcome.steps}};
  if (!outcome.error.empty()) summary["error"] = outcome.error;
  summary.update(*setup_);
  summary["parameters"] = outcome.parameters;
  summary["samples_per_second"] = outcome.samples_per_second;
  summary["optimizer_state_bytes"] = outcome.optimizer_state_bytes;
  summary["peak_memory_bytes"] = outcome.peak_memory_bytes;
  summary["tensor_memory_bytes"] = outcome.tensor_memory_bytes;
  if (outcome.validation) summary["validation"] = to_json(*outcome.validation);
  if (outcome.test) summary["test"] = to_json(*outcome.test);

  AtomicFile file(path_ / "summary.json");
  file.write(summary.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");  // Paths need not be UTF-8.
  file.commit();
}

}  // namespace ringlet
