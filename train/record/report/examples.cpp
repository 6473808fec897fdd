#include <fmt/format.h>

#include <algorithm>

#include "io/png.h"
#include "train/record/report/html.h"
#include "train/record/report/sections.h"
#include "train/record/text.h"
#include "train/record/thumbnail.h"

namespace ringlet {
namespace {

constexpr size_t kExamples = 24;
constexpr size_t kMistakes = 16;

std::string card(const Report& report, const Prediction& prediction) {
  const Dataset& dataset = *report.split.dataset;
  const int32_t actual = dataset.label(prediction.row);
  const bool wrong = actual != prediction.label;
  const html::Row& names = report.data.class_names;
  return fmt::format(R"(<div class="card{0}"><img src="{1}" alt="{2}" title="{2}"><b>{3}</b>{4}{5}</div>)"
                     "\n",
                     wrong ? " wrong" : "", png_data_url(thumbnail(report.data, dataset, prediction.row)),
                     html::escaped(dataset.where(prediction.row)), html::escaped(names[prediction.label]),
                     html::percent(prediction.value),
                     wrong ? fmt::format("<i>true: {}</i>", html::escaped(names[actual])) : "");
}

std::string cards(const Report& report, const std::vector<Prediction>& predictions) {
  std::string html;
  for (const Prediction& prediction : predictions) html += card(report, prediction);
  return html::block("cards", html);
}

// The rows of a table have no picture.
std::string listing(const Report& report, const std::vector<Prediction>& predictions) {
  const html::Row& names = report.data.class_names;
  std::vector<html::Row> rows;
  for (const auto& [row, label, probability] : predictions) {
    const int32_t actual = report.split.dataset->label(row);
    rows.push_back({report.split.dataset->where(row), names[actual], (actual == label ? "" : "✗ ") + names[label],
                    html::percent(probability)});
  }
  return html::table({"Row", "True class", "Predicted", "Probability"}, rows);
}

}  // namespace

std::string example_sections(const Report& report) {
  std::vector<Prediction> mistakes = report.predictions;
  std::erase_if(mistakes, [&](const Prediction& one) { return one.label == report.split.dataset->label(one.row); });
  const int64_t all_mistakes = std::ssize(mistakes);
  std::ranges::sort(mistakes, {}, [](const Prediction& one) { return std::pair(-one.value, one.row); });
  mistakes.resize(std::min(kMistakes, mistakes.size()));

  const auto show = report.data.table ? listing : cards;
  const std::string examples =
      html::figure(show(report, evenly_spaced(report.predictions, kExamples)),
                   fmt::format("Samples from across the {} split, each with the predicted class and its probability. A "
                               "cross marks a wrong one.",
                               report.split_name));
  const std::string worst = html::figure(
      show(report, mistakes),
      fmt::format("The network was wrong on {} of {} {} samples. Of those, it was surest of these.",
                  with_commas(all_mistakes), with_commas(std::ssize(report.predictions)), report.split_name));
  return html::section("Predictions", examples) +
         html::section("Most confident mistakes", mistakes.empty() ? "<p>There were no mistakes.</p>" : worst);
}

}  // namespace ringlet
