#include "app/inference/answer.h"

#include <fmt/ranges.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/errors.h"
#include "io/cells.h"

namespace ringlet {
namespace {

bool starts_a_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || std::string_view("=+-@").find(text[first]) == std::string_view::npos)
    return false;
  const bool is_negative_number = text[0] == '-' && text.find_first_not_of("0123456789.", 1) == std::string_view::npos;
  return !is_negative_number;
}

}  // namespace

double log_sum_exp(const Outputs& logits) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

Answer answer_of(const Outputs& outputs, const ModelDescription& model, std::string_view input) {
  const auto finite = [&](double number) {
    if (std::isfinite(number)) return number;
    throw bad_input("{}: the model's output is not finite; the input is far from any that it was trained on", input);
  };
  if (model.table && model.problem.is_regression()) return {.value = finite(model.table->value_of(outputs.front()))};

  Answer answer{.label = std::ranges::max_element(outputs) - outputs.begin()};
  const double normaliser = finite(log_sum_exp(outputs));
  answer.probabilities.reserve(outputs.size());
  for (const float logit : outputs) answer.probabilities.push_back(static_cast<float>(std::exp(logit - normaliser)));
  return answer;
}

std::string csv_header(const ModelDescription& model, bool every_class) {
  if (model.problem.is_regression()) return "value";
  std::string header = "class,name,probability";
  if (every_class) {
    for (const std::string& name : model.class_names) header += fmt::format(",{}", csv_cell(fmt::format("p_{}", name)));
  }
  return header;
}

std::string csv_row(const Answer& answer, const ModelDescription& model, bool every_class) {
  if (model.problem.is_regression()) return fmt::format("{:.9g}", answer.value);
  std::string row = fmt::format("{},{},{:.6g}", answer.label, csv_cell(model.class_names[answer.label]),
                                answer.probabilities[answer.label]);
  if (every_class) row += fmt::format(",{:.6g}", fmt::join(answer.probabilities, ","));
  return row;
}

std::string unknown_levels_cell(const Answer& answer) {
  return csv_cell(fmt::format("{}", fmt::join(answer.unknown_levels, ", ")));
}

std::string csv_cell(std::string text) {
  if (starts_a_formula(text)) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;  // Some spreadsheets split at ; or a tab.
  return csv_quoted(text);
}

}  // namespace ringlet
