#include <atomic>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "train/commands/commands.h"
#include "train/devices.h"
#include "train/inference/answer.h"
#include "train/inference/ink.h"
#include "train/inference/registry.h"
#include "train/inference/rows.h"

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
  if (rows.id_column.empty()) return {rows.where(row), "Id", std::to_string(number)};
  return {rows.where(row), rows.id_column, rows.id(row)};
}

class Printer {
 public:
  Printer(const Arguments& arguments, const ModelDescription& model) : arguments_(arguments), model_(model) {}

  // The header waits for the first line, so that a refused command prints nothing.
  void print(const Input& input, const Answer& answer) {
    if (std::exchange(is_first_, false) && arguments_.format != "jsonl") fmt::print("{}\n", header(input));
    fmt::print("{}\n", line(input, answer));
  }

 private:
  std::string header(const Input& first) const {
    if (arguments_.format == "csv") return "input," + csv_header(model_, arguments_.probabilities);
    return model_.table ? csv_cell(first.id_column) + "," + csv_cell(model_.table->target.name) : "ImageId,Label";
  }

  std::string line(const Input& input, const Answer& answer) const {
    const bool regression = model_.problem.is_regression();
    if (arguments_.format == "csv")
      return csv_cell(input.where) + "," + csv_row(answer, model_, arguments_.probabilities);
    if (arguments_.format == "kaggle") {
      return fmt::format("{},{}", csv_cell(input.id),
                         regression ? csv_row(answer, model_, false) : csv_cell(model_.class_names[answer.label]));
    }
    const Json json = regression ? Json{{"input", input.where}, {"value", answer.value}}
                                 : Json{{"input", input.where},
                                        {"class", answer.label},
                                        {"name", model_.class_names[answer.label]},
                                        {"probabilities", answer.probabilities}};
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);  // A file's name need not be UTF-8.
  }

  const Arguments& arguments_;
  const ModelDescription& model_;
  bool is_first_ = true;
};

}  // namespace

void predict_command(const Arguments& arguments, const std::vector<Model>& models) {
  Predictor predictor(find_model(arguments.model, arguments.registry).file, models, device_choice(arguments.device),
                      arguments.threads);
  predictor.override_pixel_rules(arguments.reading.pixels);
  const ModelDescription& model = predictor.description();
  if (arguments.invert && model.table) throw bad_input("--invert is for images, and this model takes a table's rows");

  Printer printer(arguments, model);
  int64_t count = 0;
  std::atomic<int64_t> dark = 0;
  for (const Rows& given : rows_to_predict(arguments.paths, model, arguments.reading)) {
    Rows rows = given;
    rows.read = [&](int64_t row) {
      Sample sample = given.read(row);
      if (arguments.invert) invert(sample);
      if (takes_digits(model) && has_dark_ink(sample)) ++dark;
      return sample;
    };
    run_rows(predictor, rows, arguments.reading.skip_bad_images, [&](int64_t row, const Outputs& outputs) {
      const Input input = input_at(rows, row, count + row + 1);
      printer.print(input, answer_of(outputs, model, input.where));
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
