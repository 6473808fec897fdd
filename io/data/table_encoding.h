#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringlet {

constexpr int64_t kMaxLevels = 4096;  // Different texts in one column of the training files.

// How a table's row becomes a network's input, and its output a value. Fitted on the training rows, and saved with
// the model.
struct TableEncoding {
  // A number becomes (x - mean) / deviation, and an empty cell the mean. Text is one-hot over `levels`.
  struct Column {
    std::string name;
    double mean = 0;
    double deviation = 1;                         // 0 if the training rows all agreed: the feature is then always 0.
    std::vector<std::string> levels;              // Sorted; empty for a column of numbers.
    bool sparse = false;                          // Whether most training rows had it empty.
    std::map<std::string, double> places_by_key;  // Of the levels, by spelling_key(). See index_levels().

    bool is_text() const { return !levels.empty(); }
    int64_t features() const { return is_text() ? std::ssize(levels) : 1; }

    void index_levels();  // Once `levels` is set, so that their other spellings are known too.

    // A cell's code is its number, or the place of its level; NaN if it is empty or the level is unknown.
    double code_of(std::string_view cell) const;
    void expand(double code, std::span<float> features) const;

    // For rows of which none has a value here that the model knows: throws, unless training was much the same.
    // `unknown` is a text that one of them has, or empty if all are. `advice` ends the message.
    void refuse_as_blank(std::string_view where, std::string_view unknown, std::string_view advice) const;
  };

  std::vector<Column> columns;
  Column target;  // In regression it is standardised too, after any logarithm.
  bool log_target = false;

  int64_t features() const;

  // A regression's output in the target's own units.
  double value_of(float output) const;
  // What turns a squared error of outputs into one of targets, or of their logarithms.
  double squared_error_scale() const { return target.deviation * target.deviation; }
};

struct EncodedRow {
  std::vector<float> features;
  std::vector<std::string> unknown_levels;  // The columns that have a text that training never saw.
};

// Encodes the rows of one request.
class RowEncoder {
 public:
  explicit RowEncoder(const TableEncoding& encoding) : encoding_(encoding), seen_(encoding.columns.size()) {}

  // A cell for each of the encoding's columns, with a point as the decimal mark. An error names the column.
  EncodedRow encode(std::span<const std::string> cells);

  // After the last row: if there were ten or more, refuses a column that was unknown or empty in them all.
  void check() const;

 private:
  struct Seen {
    bool known = false;
    std::string unknown;
  };

  const TableEncoding& encoding_;
  std::vector<Seen> seen_;
  int64_t rows_ = 0;
};

void to_json(nlohmann::json& json, const TableEncoding& encoding);
void from_json(const nlohmann::json& json, TableEncoding& encoding);

}  // namespace ringlet
