#include "train/checkpoint/resume.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/model_file.h"
#include "train/checkpoint/file.h"
#include "train/settings.h"

namespace ringlet {
namespace {

using Json = nlohmann::json;

Json summary_in(const RunFolder& folder) {
  const Json summary = Json::parse(std::ifstream(folder.summary_path()), nullptr, false);
  return summary.is_object() ? summary : Json::object();
}

void require_same(const std::string& holder, const Json& before, const Json& now,
                  std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (before.value(name, Json()) == now.value(name, Json())) continue;
    throw bad_input("{} is of another run: its {} is {}, not {}; name another folder, or give the same flags", holder,
                    name, before.value(name, Json()).dump(), now.value(name, Json()).dump());
  }
}

}  // namespace

Resumption examine(const RunFolder& folder, const Flags& flags, const Plan& plan, const Data& data) {
  if (folder.path().empty() && folder.checkpoints().path().empty()) return {};
  const Json now = Json::parse(settings_text(flags, plan));
  const auto [state, warnings] = folder.checkpoints().newest_sound();
  const bool has_model = !folder.path().empty() && std::filesystem::exists(folder.model_path());
  const Json earlier = summary_in(folder).value("settings", Json::object());
  const std::string model_here = fmt::format("the trained model in {}", folder.path().string());

  if (!state) {
    if (!has_model) return {};
    if (!finished_steps(folder, plan)) {
      throw bad_input(
          "--out: {} holds a trained model already, and no checkpoint to go on from; name another folder, and "
          "start from that model with --init",
          folder.path().string());
    }
    require_same(model_here, earlier, now, {"model", "data", "image_size", "classes"});
    return {};
  }

  const std::string checkpoint = "the checkpoint " + folder.checkpoints().path_for(state->position.step).string();
  const Json before = Json::parse(state->settings);
  require_same(checkpoint, before, now, {"model", "hidden", "image_size", "target", "log_target", "optimizer"});
  if (state->moments != moment_names(plan.optimizer)) require_same(checkpoint, before, now, {"momentum"});
  if (state->data != fingerprint(data)) {
    throw bad_input(
        "{} is of other data, or of other held-out rows (--val-split, --seed): it had {}, and this run has {}; name "
        "another folder",
        checkpoint, state->data, fingerprint(data));
  }
  if (has_model && !earlier.empty()) require_same(model_here, earlier, now, {"model"});
  return {state, warnings};
}

std::optional<int64_t> finished_steps(const RunFolder& folder, const Plan& plan) {
  if (folder.path().empty() || !std::filesystem::exists(folder.model_path())) return std::nullopt;
  const Json summary = summary_in(folder);
  const auto steps = summary.value("steps", int64_t{0});
  return summary.value("status", "") == "finished" && steps >= plan.steps ? std::optional(steps) : std::nullopt;
}

std::vector<std::string> changed_settings(const RunState& state, const Flags& flags, const Plan& plan) {
  const Json before = Json::parse(state.settings);
  const Json now = Json::parse(settings_text(flags, plan));
  std::vector<std::string> changes;
  for (const auto& [name, value] : before.items()) {
    if (now.contains(name) && now.at(name) != value)
      changes.push_back(fmt::format("{} {} to {}", name, value.dump(), now.at(name).dump()));
  }
  return changes;
}

}  // namespace ringlet
