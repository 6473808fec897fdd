// They are written an answer at a time, because one tree of JSON for all would take more memory than its text.
#include "app/serve/replies.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ringlet {
namespace {

using Fields = nlohmann::ordered_json;

std::string json_text(const Fields& json) { return json.dump(-1, ' ', false, Fields::error_handler_t::replace); }

bool has_unknown_levels(const Answer& answer) { return !answer.unknown_levels.empty(); }

Fields fields_of(const Answer& answer, const ModelDescription& model, bool with_unknown_levels) {
  Fields fields = model.problem.is_regression() ? Fields{{"value", answer.value}}
                                                : Fields{{"classes", answer.label},
                                                         {"name", model.class_names[answer.label]},
                                                         {"probabilities", answer.probabilities}};
  if (with_unknown_levels) fields[kUnknownLevels] = answer.unknown_levels;
  return fields;
}

void append_list(std::string& text, const std::string& key, const std::vector<Answer>& answers, const auto& item_of) {
  text += json_text(key) + ":[";
  for (const Answer& answer : answers) text.append(json_text(item_of(answer))).push_back(',');
  text.back() = ']';
}

// Room that is never written takes no memory, and a text that grows would be copied.
std::string with_room_for(const std::vector<Answer>& answers, const ModelDescription& model) {
  std::string text;
  text.reserve(answers.size() * bytes_of_an_answer(model));
  return text;
}

}  // namespace

int64_t bytes_of_an_answer(const ModelDescription& model) {
  constexpr int64_t kEachOutput = 28;  // A float, and its text.
  constexpr int64_t kTheRest = 256;
  return model.problem.outputs() * kEachOutput + kTheRest;
}

std::string answers_as_json(const std::vector<Answer>& answers, const ModelDescription& model, bool by_column,
                            const std::string& warning) {
  std::string text = with_room_for(answers, model);
  if (by_column) {
    const bool with_unknown_levels = std::ranges::any_of(answers, has_unknown_levels);
    const Fields first = fields_of(answers.front(), model, with_unknown_levels);
    text += R"({"outputs":{)";
    for (const auto& field : first.items()) {
      append_list(text, field.key(), answers,
                  [&](const Answer& answer) { return fields_of(answer, model, with_unknown_levels).at(field.key()); });
      text += ',';
    }
    text.back() = '}';
  } else {
    text += '{';
    append_list(text, "predictions", answers,
                [&](const Answer& answer) { return fields_of(answer, model, has_unknown_levels(answer)); });
  }
  if (!warning.empty()) text += R"(,"warning":)" + json_text(warning);
  text += "}\n";
  return text;
}

std::string answers_as_csv(const std::vector<Answer>& answers, const ModelDescription& model) {
  const bool with_unknown_levels = std::ranges::any_of(answers, has_unknown_levels);
  std::string text = with_room_for(answers, model);
  for (const Answer& answer : answers) {
    text += csv_row(answer, model, true);
    if (with_unknown_levels) text.append(",").append(unknown_levels_cell(answer));
    text += '\n';
  }
  return text;
}

}  // namespace ringlet
