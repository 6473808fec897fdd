#include "io/table/encoding.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace ringlet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableEncoding::Column, name, mean, deviation, levels)

int64_t TableEncoding::features() const {
  int64_t count = 0;
  for (const Column& column : columns) count += std::max<int64_t>(std::ssize(column.levels), 1);
  return count;
}

double TableEncoding::value_of(float output) const {
  const double value = output * target.deviation + target.mean;
  return log_target ? std::exp(value) : value;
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
