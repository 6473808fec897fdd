#include "train/checkpoint/resume.h"

#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "train/checkpoint/file.h"

namespace ringlet {
namespace {

using Json = nlohmann::json;

Json summary_in(const RunFolder& folder) {
  const Json summary = Json::parse(std::ifstream(folder.summary_path()), nullptr, false);
  return summary.is_object() ? summary : Json::object();
}

void require_same(const std::string& holder, const Json& before, const Json& now, const char* name) {
  if (before.value(name, Json()) == now.value(name, Json())) return;
  throw bad_input("{} is of another run: its {} is {}, not {}; name another folder, or give the same flags", holder,
                  name, before.value(name, Json()).dump(), now.value(name, Json()).dump());
}

// The first summaries had no fingerprint, and there the data's path stands in for it.
void require_same_run(const std::string& holder, const Identity& earlier, const Identity& identity) {
  const Json before = Json::parse(earlier.settings);
  const Json now = Json::parse(identity.settings);
  for (const char* name : {"model", "hidden", "image_size", "target", "log_target", "optimizer", "seed"})
    require_same(holder, before, now, name);
  if (earlier.data.empty()) return require_same(holder, before, now, "data");
  if (earlier.data == identity.data) return;
  throw bad_input("{} is of other data, or of another --val-split: it had {}, and this run has {}; name another folder",
                  holder, earlier.data, identity.data);
}

}  // namespace

Resumption find_resumption(const RunFolder& folder, const Identity& identity, const Plan& plan) {
  const auto [state, damage] = folder.checkpoints().newest_sound();
  Resumption resumption{state};
  for (const std::string& warning : damage) resumption.warnings.push_back(warning + "; using an earlier checkpoint");
  if (state) {
    const std::string holder = "the checkpoint " + folder.checkpoints().path_for(state->position.step).string();
    require_same_run(holder, state->identity, identity);
    if (state->moments != moment_names(plan.optimizer)) {
      require_same(holder, Json::parse(state->identity.settings), Json::parse(identity.settings), "momentum");
    }
    resumption.earlier_settings = state->identity.settings;
  }
  if (folder.path().empty() || !std::filesystem::exists(folder.model_path())) return resumption;

  if (!state && !finished_steps(folder, plan)) {
    throw bad_input(
        "--out: {} holds a trained model already, and no checkpoint to go on from; name another folder, and "
        "start from that model with --init",
        folder.path().string());
  }
  const Json summary = summary_in(folder);
  if (!summary.contains("settings")) return resumption;
  const Identity earlier{summary.at("settings").dump(), summary.value("data_fingerprint", "")};
  require_same_run(fmt::format("--out: {} holds a trained model already, and that", folder.path().string()), earlier,
                   identity);
  if (!state) resumption.earlier_settings = earlier.settings;
  if (const auto steps = summary.value("steps", int64_t{0});
      state && steps > state->position.step && summary.value("status", "") == "finished") {
    resumption.warnings.push_back(
        fmt::format("the model here, of step {}, has no checkpoint, and will be replaced", steps));
  }
  return resumption;
}

std::optional<int64_t> finished_steps(const RunFolder& folder, const Plan& plan) {
  if (folder.path().empty() || !std::filesystem::exists(folder.model_path())) return std::nullopt;
  const Json summary = summary_in(folder);
  const auto steps = summary.value("steps", int64_t{0});
  return summary.value("status", "") == "finished" && steps >= plan.steps ? std::optional(steps) : std::nullopt;
}

std::string changed_settings(const Resumption& resumption, const std::string& settings) {
  if (resumption.earlier_settings.empty()) return "";
  const Json before = Json::parse(resumption.earlier_settings);
  const Json now = Json::parse(settings);
  std::vector<std::string> changes;
  for (const auto& [name, value] : before.items()) {
    if (now.contains(name) && now.at(name) != value)
      changes.push_back(fmt::format("{} {} to {}", name, value.dump(), now.at(name).dump()));
  }
  return fmt::format("{}", fmt::join(changes, ", "));
}

}  // namespace ringlet
