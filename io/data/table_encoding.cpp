#include "io/data/table_encoding.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/cells.h"

namespace ringlet {

void to_json(nlohmann::json& json, const TableEncoding::Column& column) {
  json = {{"name", column.name}, {"mean", column.mean}, {"deviation", column.deviation}, {"levels", column.levels}};
  if (column.sparse) json["sparse"] = true;
}

void from_json(const nlohmann::json& json, TableEncoding::Column& column) {
  column = {json.at("name"), json.at("mean"), json.at("deviation"), json.at("levels"), json.value("sparse", false)};
  column.index_levels();
}

// A new spelling stands for a level only if that is no code, and no other level is as like it.
void TableEncoding::Column::index_levels() {
  for (int64_t place = 0; place < std::ssize(levels); ++place) {
    const auto [entry, is_new] = places_by_key.emplace(spelling_key(levels[place]), place);
    if (!is_new || entry->first.size() <= kLongestCode) entry->second = NAN;
  }
}

double TableEncoding::Column::code_of(std::string_view cell) const {
  if (is_text()) {
    const auto level = std::lower_bound(levels.begin(), levels.end(), cell);
    if (level != levels.end() && *level == cell) return static_cast<double>(level - levels.begin());
    const auto alike = places_by_key.find(spelling_key(cell));
    return alike == places_by_key.end() || is_missing(cell) ? NAN : alike->second;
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

void TableEncoding::Column::refuse_as_blank(std::string_view where, std::string_view unknown,
                                            std::string_view advice) const {
  if (!unknown.empty()) {
    throw bad_input("{}: column {} has only levels that training never saw, such as {}; it saw {}{}", where,
                    in_quotes(name), in_quotes(unknown), in_quotes(levels), advice);
  }
  if (!sparse && deviation != 0)
    throw bad_input("{}: column {} is empty in every row{}", where, in_quotes(name), advice);
}

int64_t TableEncoding::features() const {
  int64_t count = 0;
  for (const Column& column : columns) count += column.features();
  return count;
}

double TableEncoding::value_of(float output) const {
  const double value = output * target.deviation + target.mean;
  return log_target ? std::exp(value) : value;
}

EncodedRow RowEncoder::encode(std::span<const std::string> cells) {
  if (cells.size() != seen_.size()) throw bad_input("expected {} columns, found {}", seen_.size(), cells.size());
  EncodedRow row{std::vector<float>(encoding_.features())};
  std::span<float> rest = row.features;
  for (size_t i = 0; i < cells.size(); ++i) {
    const TableEncoding::Column& column = encoding_.columns[i];
    const std::string_view cell = trimmed(cells[i]);
    const double code = column.code_of(cell);
    if (!std::isnan(code)) {
      seen_[i].known = true;
    } else if (column.is_text() && !is_missing(cell)) {
      seen_[i].unknown = cell;
      row.unknown_levels.push_back(column.name);
    }
    column.expand(code, rest.first(column.features()));
    rest = rest.subspan(column.features());
  }
  ++rows_;
  return row;
}

void RowEncoder::check() const {
  constexpr int64_t kFewestRows = 10;  // Fewer may well agree by chance, and a client has no flag to insist with.
  for (size_t i = 0; i < seen_.size() && rows_ >= kFewestRows; ++i) {
    if (!seen_[i].known) encoding_.columns[i].refuse_as_blank("the request", seen_[i].unknown, "");
  }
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
