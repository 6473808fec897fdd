#include "train/record/report/record.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "train/run/run_folder.h"

namespace ringlet {
namespace {

using Json = nlohmann::ordered_json;

std::ifstream open(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw failure("cannot read {} for the report", path.string());
  return file;
}

// JSON has null where a number was not finite.
double number_in(const Json& object, const char* key) {
  return object.contains(key) && object.at(key).is_number() ? object.at(key).get<double>() : NAN;
}

Score score_from(const Json& score) {
  const bool regression = score.contains("mse");
  return {.count = score.at("count"),
          .loss = number_in(score, regression ? "mse" : "loss"),
          .accuracy = number_in(score, "accuracy"),
          .regression = regression};
}

std::string text_of(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value ? "yes" : "no";
  if (!value.is_array()) return value.dump();
  std::string list;
  for (const Json& item : value) list += (list.empty() ? "" : ", ") + text_of(item);
  return list;
}

}  // namespace

RunRecord::RunRecord(const std::filesystem::path& folder) {
  const Json summary = Json::parse(open(folder / kSummaryFile));
  status = summary.at("status");
  error = summary.value("error", "");
  model = summary.at("settings").at("model");
  device = summary.at("device");
  ranks = summary.at("ranks");
  steps = summary.at("steps");
  parameters = summary.at("parameters");
  samples_per_second = number_in(summary, "samples_per_second");
  for (const auto& [name, value] : summary.at("settings").items()) {
    if (!value.empty()) settings.push_back({name, text_of(value)});
  }
  for (const Json& change : summary.value("changes", Json::array())) settings.push_back({"changed", text_of(change)});
  for (const char* name : {"train", "validation", "test", "baseline"}) {
    if (summary.contains(name)) scores.emplace_back(name, score_from(summary.at(name)));
  }

  std::ifstream metrics = open(folder / kMetricsFile);
  for (std::string text; std::getline(metrics, text);) {
    const Json line = Json::parse(text, nullptr, false);
    if (!line.is_object()) continue;  // Cut short by a kill.
    for (const char* metric : {"loss", "mse", "accuracy", "lr"}) {
      if (line.contains(metric)) curves[metric][line.at("split")].push_back({line.at("step"), number_in(line, metric)});
    }
  }
}

}  // namespace ringlet
