#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/inference/answer.h"
#include "app/inference/registry.h"
#include "app/inference/rows.h"
#include "app/inference/scored_rows.h"
#include "engine/errors.h"
#include "io/formats/load.h"
#include "train/step/score.h"

namespace ringlet {
namespace {

// With columns taken as empty, no row would be known again. So the rows are chosen with them, if the file has them.
Data with_every_column(const Data& data, const Arguments& arguments, const ModelDescription& model) {
  if (arguments.reading.ignore.empty()) return data;
  try {
    return load_data(arguments.data,
                     {.purpose = Purpose::evaluation, .model = &model, .decimal = arguments.reading.decimal});
  } catch (const Error&) {
    return data;
  }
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
  Predictor predictor(saved.file, models, arguments.device, arguments.threads, arguments.reading.pixels);
  const ModelDescription& model = predictor.description();
  const Data data = load_for(model, Purpose::evaluation, arguments.data, arguments.reading);
  ScoredRows chosen = choose_rows(with_every_column(data, arguments, model),
                                  {arguments.split, arguments.val_split, arguments.seed}, model, saved.file);
  Split split = data.*chosen.from;
  split.rows = std::move(chosen.rows);

  const Score score = score_of(predictor, data, split, arguments.reading.skip_bad_images);
  if (arguments.json) {
    nlohmann::ordered_json json{{"split", chosen.name}};
    json.update(json_of(score));
    fmt::print("{}\n", json.dump());
    return;
  }
  const std::string rows =
      chosen.name == "all" ? fmt::format("all {}", score.count) : fmt::format("{} {}", score.count, chosen.name);
  fmt::print("{} on {} rows of {} ({}): ", model.model, rows, data.location, data.format);
  if (score.regression) {
    fmt::print("mse {:.6g}{}\n", score.loss, model.table && model.table->log_target ? " in log units" : "");
  } else {
    fmt::print("loss {:.4f}, accuracy {:.2f}%\n", score.loss, 100 * score.accuracy);
  }
}

}  // namespace ringlet
