#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "train/record/report/chart.h"
#include "train/record/report/html.h"
#include "train/record/report/sections.h"
#include "train/record/text.h"
#include "train/record/thumbnail.h"

namespace ringlet {
namespace {

constexpr size_t kMostDots = 2000;
constexpr size_t kLargestErrors = 10;

// In the target's own units: x is the actual value, and y the predicted one.
Point point_of(const Report& report, const TableEncoding& table, const Prediction& prediction) {
  return {table.value_of(report.split.dataset->target(prediction.row)), table.value_of(prediction.value)};
}

std::string error_table(const std::vector<Point>& points) {
  const auto count = static_cast<double>(points.size());
  std::vector<double> errors;
  double mean = 0;
  double mean_square = 0;
  for (const auto [actual, predicted] : points) {
    errors.push_back(std::abs(predicted - actual));
    mean += errors.back() / count;
    mean_square += errors.back() * errors.back() / count;
  }
  std::ranges::sort(errors);
  const double median = (errors[(errors.size() - 1) / 2] + errors[errors.size() / 2]) / 2;
  return html::table({"Error", "Size"}, {{"Median absolute", html::number(median)},
                                         {"Mean absolute", html::number(mean)},
                                         {"Root mean square", html::number(std::sqrt(mean_square))}});
}

// Largest as the loss sees them.
std::string largest_errors(const Report& report, const TableEncoding& table) {
  const Dataset& dataset = *report.split.dataset;
  std::vector<Prediction> worst(std::min(kLargestErrors, report.predictions.size()));
  const auto rank = [&](const Prediction& one) {
    return std::pair(-std::abs(one.value - dataset.target(one.row)), one.row);
  };
  std::ranges::partial_sort_copy(report.predictions, worst, {}, rank, rank);

  std::vector<html::Row> rows;
  for (const Prediction& prediction : worst) {
    const auto [actual, predicted] = point_of(report, table, prediction);
    const std::filesystem::path where = dataset.where(prediction.row);
    rows.push_back({where.filename().string(), html::number(actual), html::number(predicted)});
  }
  return html::table({"Row", "Actual", "Predicted"}, rows);
}

}  // namespace

std::string regression_section(const Report& report) {
  if (!report.data.table) return "";
  const TableEncoding& table = *report.data.table;
  const std::string& target = table.target.name;
  std::vector<Point> points;
  points.reserve(report.predictions.size());
  for (const Prediction& prediction : report.predictions) points.push_back(point_of(report, table, prediction));

  const std::vector<Point> dots = evenly_spaced(points, kMostDots);
  const std::string scatter =
      html::figure(scatter_chart("actual " + target, "predicted " + target, dots, table.log_target),
                   fmt::format("{} of the {} {} rows. A perfect model would put them all on the dashed line.",
                               dots.size() == points.size() ? "Each" : with_commas(std::ssize(dots)),
                               with_commas(std::ssize(points)), report.split_name));
  const std::string errors = html::figure(error_table(points), fmt::format("Errors in the units of {}.", target));
  const std::string largest = html::figure(largest_errors(report, table), "The rows that add most to the loss.");
  return html::section("Predicted against actual",
                       html::block("columns", scatter + html::block("stack", errors + largest)));
}

}  // namespace ringlet
