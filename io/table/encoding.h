#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ringlet {

// How a table's row becomes a network's input, and its output a value. Fitted on the training rows, and saved with
// the model.
struct TableEncoding {
  // A number becomes (x - mean) / deviation, and an empty cell the mean. Text is one-hot over `levels`.
  struct Column {
    std::string name;
    double mean = 0;
    double deviation = 1;
    std::vector<std::string> levels;  // Sorted; empty for a column of numbers.
  };

  std::vector<Column> columns;
  Column target;  // In regression it is standardised too, after any logarithm.
  bool log_target = false;

  int64_t features() const;

  // A cell for each of `columns`, with a point as the decimal mark. An error names the column.
  void encode(std::span<const std::string> cells, std::span<float> features) const;

  // A regression's output in the target's own units.
  double value_of(float output) const;
  // What turns a squared error of outputs into one of targets, or of their logarithms.
  double squared_error_scale() const { return target.deviation * target.deviation; }
};

void to_json(nlohmann::json& json, const TableEncoding& encoding);
void from_json(const nlohmann::json& json, TableEncoding& encoding);

}  // namespace ringlet
