#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "io/png.h"
#include "train/record/report/html.h"
#include "train/record/report/sections.h"
#include "train/record/thumbnail.h"

namespace ringlet {
namespace {

constexpr int64_t kMostFilters = 64;
constexpr size_t kMostInputs = 12;

using Colour = std::array<float, 3>;
constexpr Colour kPositive{178, 24, 43};
constexpr Colour kNegative{33, 102, 172};

// RGB weights as colours about mid grey; any others by their first channel, from blue through white to red.
Image picture_of(const Tensor& filter) {
  const std::vector<float> weights = filter.download();
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  const auto scaled = [&](int64_t i) { return std::isfinite(weights[i] / largest) ? weights[i] / largest : 0; };

  const int64_t channels = filter.size(3);
  Image image{{filter.size(1), filter.size(2)}, 3};
  for (int64_t first = 0; first < std::ssize(weights); first += channels) {
    const Colour& strongest = weights[first] > 0 ? kPositive : kNegative;
    for (int c = 0; c < 3; ++c) {
      const float level =
          channels == 3 ? 127.5F * (1 + scaled(first + c)) : std::lerp(255.0F, strongest[c], std::abs(scaled(first)));
      image.pixels.push_back(static_cast<uint8_t>(std::lround(level)));
    }
  }
  return thumbnail(std::move(image));
}

std::string filters(const Report& report, const Parameter& weight) {
  Shape one = weight.spec.shape;
  const int64_t count = std::exchange(one[0], 1);
  const bool one_per_class = count == report.data.classes && report.network.parameters().size() <= 2;

  std::string html;
  for (int64_t i = 0; i < std::min(count, kMostFilters); ++i) {
    html += fmt::format(R"(<div class="card"><img src="{}" alt="filter {}">{}</div>)"
                        "\n",
                        png_data_url(picture_of(weight.value.detached_part(i * stored_count(one), one))), i,
                        one_per_class ? html::escaped(report.data.class_names[i]) : "");
  }
  const std::string caption = fmt::format(
      "{} {} filters of {}, {}×{}, each scaled to its largest weight. {}",
      count > kMostFilters ? fmt::format("{} of the", kMostFilters) : "The", count, weight.name, one[1], one[2],
      one[3] == 3 ? "A filter responds most to the colours that it shows." : "Red is positive and blue negative.");
  return html::section("First-layer filters",
                       html::figure(html::block(one_per_class ? "cards templates" : "cards filters", html), caption));
}

std::vector<std::string> input_names(const TableEncoding& table) {
  std::vector<std::string> names;
  for (const TableEncoding::Column& column : table.columns) {
    if (column.levels.empty()) names.push_back(column.name);
    for (const std::string& level : column.levels) names.push_back(column.name + " = " + level);
  }
  return names;
}

// A table's first layer, by input: its one weight, or the root mean square of its weights.
std::string input_weights(const TableEncoding& table, const Parameter& weight) {
  const std::vector<std::string> names = input_names(table);
  const std::vector<float> weights = weight.value.download();
  const int64_t units = weight.spec.shape[0];
  std::vector<std::pair<double, size_t>> strongest;
  for (size_t input = 0; input < names.size(); ++input) {
    double squares = 0;
    for (size_t i = input; i < weights.size(); i += names.size()) squares += std::pow(weights[i], 2);
    if (std::isfinite(squares)) strongest.emplace_back(std::sqrt(squares / static_cast<double>(units)), input);
  }
  std::ranges::sort(strongest, std::greater());
  strongest.resize(std::min(kMostInputs, strongest.size()));

  std::vector<html::Row> rows;
  rows.reserve(strongest.size());
  for (const auto& [size, input] : strongest) {
    rows.push_back({names[input], fmt::format("{:.3f}", units == 1 ? weights[input] : size)});
  }
  const std::string caption =
      fmt::format("The inputs with the largest weights in {}{}. Numbers are standardised first, and text is one-hot.",
                  weight.name, units == 1 ? "" : fmt::format(", as the root mean square over its {} units", units));
  return html::section("First-layer weights", html::figure(html::table({"Input", "Weight"}, rows), caption));
}

}  // namespace

// The first weight that fits the input is taken to be the one that reads it.
std::string first_layer_section(const Report& report) {
  const Data& data = report.data;
  const int64_t channels = std::max(data.channels, std::ssize(report.run.plan.problem.normalization.mean));
  for (const Parameter* weight : report.network.parameters()) {
    const Shape& shape = weight->spec.shape;
    if (!data.table && shape.size() == 4 && shape[3] == channels) return filters(report, *weight);
    if (data.table && shape == Shape{shape[0], data.table->features()}) return input_weights(*data.table, *weight);
  }
  return "";
}

}  // namespace ringlet
