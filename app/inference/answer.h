// What a network's outputs mean, and how that is written as CSV.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app/inference/predictor.h"

namespace ringlet {

struct Answer {
  int64_t label = 0;  // The likeliest class; of equals, the first.
  std::vector<float> probabilities;
  double value = 0;                         // In regression, and in the target's own units.
  std::vector<std::string> unknown_levels;  // The columns in which the input had a text that training never saw.
};

// Refuses outputs that are not finite. `input` is what the error names.
Answer answer_of(const Outputs& outputs, const ModelDescription& model, std::string_view input);

// log(sum(exp(logits))). Less a logit, it is the loss if that class is the true one.
double log_sum_exp(const Outputs& logits);

// "class,name,probability" and with `every_class` a column for each, or "value". Neither ends the line.
std::string csv_header(const ModelDescription& model, bool every_class);
std::string csv_row(const Answer& answer, const ModelDescription& model, bool every_class);

// An output in which any answer has unknown levels gets this as its last column, or as a key in JSON.
constexpr const char* kUnknownLevels = "unknown_levels";
std::string unknown_levels_cell(const Answer& answer);

// Quoted where it must be, and behind an apostrophe where a spreadsheet would take it for a formula.
std::string csv_cell(std::string text);

}  // namespace ringlet
