#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/data/hold_out.h"
#include "train/commands/commands.h"
#include "train/devices.h"
#include "train/inference/answer.h"
#include "train/inference/registry.h"
#include "train/inference/rows.h"
#include "train/score.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

// Of the run that a model or a checkpoint lies in. Empty if it lies in none.
Json run_settings(const fs::path& model_file) {
  fs::path folder = fs::absolute(model_file).parent_path();
  if (folder.filename() == kCheckpointsFolder) folder = folder.parent_path();
  return fs::exists(folder / kSummaryFile) ? read_summary(folder).value("settings", Json::object()) : Json::object();
}

// Finds the rows that training held out, by drawing them in the same way.
void hold_out_again(Data& data, const Arguments& arguments, const fs::path& model_file) {
  const std::optional<double> given = arguments.val_split;
  if (!given && ((arguments.split != "validation" && arguments.split != "train") || !data.validation.empty())) return;
  const Json settings = run_settings(model_file);
  hold_out(data, {.purpose = Purpose::evaluation,
                  .val_split = given.value_or(settings.value("val_split", 0.0)),
                  .seed = arguments.seed.value_or(settings.value("seed", uint64_t{0}))});
}

struct NamedSplit {
  std::string name;
  const Split* rows;
};

NamedSplit choose_split(const Data& data, const std::string& wanted) {
  std::string others;
  for (const NamedSplit& split :
       {NamedSplit{"test", &data.test}, {"validation", &data.validation}, {"train", &data.train}}) {
    if (split.rows->empty()) continue;
    if (wanted.empty() || wanted == split.name) return split;
    others += (others.empty() ? "" : " and ") + split.name;
  }
  throw bad_input("--split {}: {} has labelled rows only for {}{}", wanted, data.location, others,
                  wanted == "validation" ? "; --val-split holds some out" : "");
}

Score score_of(Predictor& predictor, const Data& data, const Split& split, bool skip_bad) {
  const ModelDescription& model = predictor.description();
  const Rows rows = rows_of(data, split);
  Score score{.regression = model.problem.is_regression()};
  run_rows(predictor, rows, skip_bad, [&](int64_t place, const Outputs& outputs) {
    const int64_t row = split.rows[place];
    const Answer answer = answer_of(outputs, model, rows.where(place));
    ++score.count;
    if (model.table && score.regression) {
      const double error = double{outputs.front()} - split.dataset->target(row);
      score.loss += error * error * model.table->squared_error_scale();
      return;
    }
    const int32_t label = split.dataset->label(row);
    if (label < 0 || label >= model.problem.classes) {
      throw bad_input("{}: label {} is out of range: the model's classes are 0 to {}", rows.where(place), label,
                      model.problem.classes - 1);
    }
    score.loss += log_sum_exp(outputs) - outputs[label];
    score.accuracy += answer.label == label ? 1 : 0;
  });
  if (score.count == 0) throw bad_input("{}: none of its images could be read", data.location);
  score.loss /= static_cast<double>(score.count);
  score.accuracy /= static_cast<double>(score.count);
  return score;
}

}  // namespace

void eval_command(const Arguments& arguments, const std::vector<Model>& models) {
  const SavedModel saved = find_model(arguments.model, arguments.registry);
  Predictor predictor(saved.file, models, device_choice(arguments.device), arguments.threads);
  predictor.override_pixel_rules(arguments.reading.pixels);
  const ModelDescription& model = predictor.description();
  Data data = load_for(model, Purpose::evaluation, arguments.data, arguments.reading);
  hold_out_again(data, arguments, saved.file);

  const NamedSplit split = choose_split(data, arguments.split);
  const Score score = score_of(predictor, data, *split.rows, arguments.reading.skip_bad_images);
  if (arguments.json) {
    fmt::print("{}\n", json_of(score).dump());
    return;
  }
  const bool is_whole = split.name == "train" && data.validation.empty() && data.test.empty();
  const std::string rows =
      is_whole ? fmt::format("all {}", score.count) : fmt::format("{} {}", score.count, split.name);
  fmt::print("{} on {} rows of {} ({}): ", model.model, rows, data.location, data.format);
  if (score.regression) {
    fmt::print("mse {:.6g}{}\n", score.loss, model.table && model.table->log_target ? " in log units" : "");
  } else {
    fmt::print("loss {:.4f}, accuracy {:.2f}%\n", score.loss, 100 * score.accuracy);
  }
}

}  // namespace ringlet
