#include "train/run/checkpoint/training_state.h"

#include <nlohmann/json.hpp>

namespace ringlet {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, step, epoch, row)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Metrics, loss, correct, count)

void to_json(Json& json, const BestScore& best) {
  json = {{"step", best.step}, {"loss", best.loss}};
  if (best.accuracy) json["accuracy"] = *best.accuracy;
}

void from_json(const Json& json, BestScore& best) {
  best = {json.at("step"), json.at("loss")};
  if (json.contains("accuracy")) best.accuracy = json.at("accuracy").get<double>();
}

std::string to_text(const TrainingState& state) {
  const Json json{{"format_version", kCheckpointFormatVersion},
                  {"position", state.position},
                  {"data", state.identity.data},
                  {"test", state.identity.test},
                  {"init", state.identity.init},
                  {"changes", state.identity.changes},
                  {"settings", Json::parse(state.identity.settings)},
                  {"moments", state.moments},
                  {"best", state.best},
                  {"unreported", state.unreported}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

TrainingState state_from(const std::string& text) {
  const Json json = Json::parse(text);
  return {json.at("position"),
          {json.at("settings").dump(), json.at("data"), json.value("test", ""), json.value("init", ""),
           json.value("changes", std::vector<std::string>())},
          json.at("moments"),
          json.at("best"),
          json.at("unreported")};
}

int format_version_in(const std::string& text) { return Json::parse(text).at("format_version"); }

}  // namespace ringlet
