#include <atomic>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/inference/answer.h"
#include "app/inference/ink.h"
#include "app/inference/registry.h"
#include "app/inference/rows.h"
#include "engine/errors.h"
#include "io/cells.h"

namespace ringlet {
namespace {

using Json = nlohmann::ordered_json;

// What an output line is about.
struct Input {
  std::string where;
  std::string id_column;  // These two are for a Kaggle submission.
  std::string id;
};

// `number` counts all inputs from 1, and stands in for a missing id.
Input input_at(const Rows& rows, int64_t row, int64_t number) {
  if (rows.id_column.empty()) return {rows.where(row), "", std::to_string(number)};
  return {rows.where(row), rows.id_column, rows.id(row)};
}

// Whether any row has a level that training never saw. A submission, which cannot say so, is then refused.
bool meets_unknown_levels(const std::vector<Rows>& inputs, const Arguments& arguments) {
  for (const Rows& rows : inputs) {
    for (int64_t row = 0; rows.unknown_levels && row < rows.count; ++row) {
      const std::vector<std::string> columns = rows.unknown_levels(row);
      if (columns.empty()) continue;
      if (arguments.format != OutputFormat::kaggle || arguments.accept_unknown_levels) return true;
      throw bad_input(
          "{}: column {} has a level that training never saw, and a submission has no room to say so; --format csv "
          "shows all such rows, and --accept-unknown-levels takes their cells as empty",
          rows.where(row), in_quotes(columns.front()));
    }
  }
  return false;
}

void require_flags_with_effect(const Arguments& arguments, const ModelDescription& model) {
  if (arguments.invert && model.table) throw bad_input("--invert is for images, and this model takes a table's rows");
  if (arguments.probabilities && (model.problem.is_regression() || arguments.format == OutputFormat::kaggle))
    throw bad_input("--probabilities is for a model with classes, and not for --format kaggle");
  if (arguments.accept_unknown_levels && (!model.table || arguments.format != OutputFormat::kaggle))
    throw bad_input("--accept-unknown-levels is for a table in --format kaggle; the other formats mark such rows");
}

class Printer {
 public:
  Printer(const Arguments& arguments, const ModelDescription& model, bool with_unknown_levels)
      : arguments_(arguments), model_(model), with_unknown_levels_(with_unknown_levels) {}

  // The header waits for the first line, so that a refused command prints nothing.
  void print(const Input& input, const Answer& answer) {
    if (std::exchange(is_first_, false) && arguments_.format != OutputFormat::jsonl) fmt::print("{}\n", header(input));
    fmt::print("{}\n", line(input, answer));
  }

 private:
  std::string header(const Input& first) const {
    if (arguments_.format == OutputFormat::csv) {
      const std::string cells = "input," + csv_header(model_, arguments_.probabilities);
      return with_unknown_levels_ ? cells + "," + kUnknownLevels : cells;
    }
    const std::string unnamed = model_.table ? "Id" : "ImageId";
    return csv_cell(first.id_column.empty() ? unnamed : first.id_column) + "," +
           (model_.table ? csv_cell(model_.table->target.name) : "Label");
  }

  std::string line(const Input& input, const Answer& answer) const {
    const bool regression = model_.problem.is_regression();
    if (arguments_.format == OutputFormat::csv) {
      const std::string cells = csv_cell(input.where) + "," + csv_row(answer, model_, arguments_.probabilities);
      return with_unknown_levels_ ? cells + "," + unknown_levels_cell(answer) : cells;
    }
    if (arguments_.format == OutputFormat::kaggle) {
      return fmt::format("{},{}", csv_cell(input.id),
                         regression ? csv_row(answer, model_, false) : csv_cell(model_.class_names[answer.label]));
    }
    Json json = regression ? Json{{"input", input.where}, {"value", answer.value}}
                           : Json{{"input", input.where},
                                  {"class", answer.label},
                                  {"name", model_.class_names[answer.label]},
                                  {"probabilities", answer.probabilities}};
    if (!answer.unknown_levels.empty()) json[kUnknownLevels] = answer.unknown_levels;
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);  // A file's name need not be UTF-8.
  }

  const Arguments& arguments_;
  const ModelDescription& model_;
  bool with_unknown_levels_;
  bool is_first_ = true;
};

}  // namespace

void predict_command(const Arguments& arguments, const std::vector<Model>& models) {
  Predictor predictor(find_model(arguments.model, arguments.registry).file, models, arguments.device, arguments.threads,
                      arguments.reading.pixels);
  const ModelDescription& model = predictor.description();
  require_flags_with_effect(arguments, model);

  const std::vector<Rows> inputs = rows_to_predict(arguments.paths, model, arguments.reading);
  const bool with_unknown_levels = meets_unknown_levels(inputs, arguments);
  Printer printer(arguments, model, with_unknown_levels);
  int64_t count = 0;
  std::atomic<int64_t> dark = 0;
  for (const Rows& given : inputs) {
    Rows rows = given;
    rows.read = [&](int64_t row) {
      Sample sample = given.read(row);
      if (arguments.invert) invert(sample);
      if (takes_digits(model) && has_dark_ink(sample)) ++dark;
      return sample;
    };
    run_rows(predictor, rows, arguments.reading.skip_bad_images, [&](int64_t row, const Outputs& outputs) {
      const Input input = input_at(rows, row, count + row + 1);
      Answer answer = answer_of(outputs, model, input.where);
      if (with_unknown_levels) answer.unknown_levels = rows.unknown_levels(row);
      printer.print(input, answer);
    });
    count += rows.count;
  }

  if (dark == 0) return;
  std::fflush(stdout);
  fmt::print(stderr,
             "Warning: {} of {} images look like dark ink on white{}, and MNIST's digits are light on black; {}\n",
             dark.load(), count, arguments.invert ? " once inverted" : "",
             arguments.invert ? "they may not need --invert" : "try --invert");
}

}  // namespace ringlet
