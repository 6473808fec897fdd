#include "io/table/encoding.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/table/cells.h"

namespace ringlet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableEncoding::Column, name, mean, deviation, levels)

double TableEncoding::Column::code_of(std::string_view cell) const {
  if (is_text()) {
    auto level = std::lower_bound(levels.begin(), levels.end(), cell);
    if (level == levels.end() || *level != cell)
      level = std::ranges::find_if(levels, [&](const std::string& known) { return equal_but_for_case(known, cell); });
    return level == levels.end() ? NAN : static_cast<double>(level - levels.begin());
  }
  if (const std::optional<double> number = parse_number(cell)) return *number;
  if (is_missing_number(cell) || deviation == 0) return NAN;
  throw bad_input("column {}: {} is not a number", in_quotes(name), in_quotes(cell));
}

void TableEncoding::Column::expand(double code, std::span<float> features) const {
  constexpr double kLargest = std::numeric_limits<float>::max();
  std::ranges::fill(features, 0.0F);
  if (std::isnan(code)) return;
  if (is_text()) {
    features[static_cast<size_t>(code)] = 1;
  } else if (deviation != 0) {
    features[0] = static_cast<float>(std::clamp((code - mean) / deviation, -kLargest, kLargest));
  }
}

int64_t TableEncoding::features() const {
  int64_t count = 0;
  for (const Column& column : columns) count += column.features();
  return count;
}

void TableEncoding::encode(std::span<const std::string> cells, std::span<float> features) const {
  if (cells.size() != columns.size()) throw bad_input("expected {} columns, found {}", columns.size(), cells.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    column.expand(column.code_of(trimmed(cells[i])), features.first(column.features()));
    features = features.subspan(column.features());
  }
}

double TableEncoding::value_of(float output) const {
  const double value = output * target.deviation + target.mean;
  return log_target ? std::exp(value) : value;
}

// Told to ignore errors, the JSON writer drops every byte that is not UTF-8.
bool is_utf8(const std::string& text) {
  using Json = nlohmann::json;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::ignore)) == text;
}

void to_json(nlohmann::json& json, const TableEncoding& encoding) {
  json = {{"columns", encoding.columns}, {"target", encoding.target}, {"log_target", encoding.log_target}};
}

void from_json(const nlohmann::json& json, TableEncoding& encoding) {
  json.at("columns").get_to(encoding.columns);
  json.at("target").get_to(encoding.target);
  json.at("log_target").get_to(encoding.log_target);
}

}  // namespace ringlet
