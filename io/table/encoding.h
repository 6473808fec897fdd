#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringlet {

// How a table's row becomes a network's input, and its output a value. Fitted on the training rows, and saved with
// the model.
struct TableEncoding {
  // A number becomes (x - mean) / deviation, and an empty cell the mean. Text is one-hot over `levels`.
  struct Column {
    std::string name;
    double mean = 0;
    double deviation = 1;             // 0 if the training rows all agreed: the feature is then always 0.
    std::vector<std::string> levels;  // Sorted; empty for a column of numbers.

    bool is_text() const { return !levels.empty(); }
    int64_t features() const { return is_text() ? std::ssize(levels) : 1; }

    // A cell's code is its number, or the place of its level; NaN if it is empty or the level is unknown.
    double code_of(std::string_view cell) const;
    void expand(double code, std::span<float> features) const;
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

// Whether a name or a level can be saved with a model.
bool is_utf8(const std::string& text);

void to_json(nlohmann::json& json, const TableEncoding& encoding);
void from_json(const nlohmann::json& json, TableEncoding& encoding);

}  // namespace ringlet
