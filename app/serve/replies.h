// The bodies of replies with predictions.
#pragma once

#include <string>
#include <vector>

#include "app/inference/answer.h"

namespace ringlet {

// At most so much memory goes to answering one instance.
int64_t bytes_of_an_answer(const ModelDescription& model);

// "outputs" by column, or else "predictions". `warning` may be empty.
std::string answers_as_json(const std::vector<Answer>& answers, const ModelDescription& model, bool by_column,
                            const std::string& warning);
std::string answers_as_csv(const std::vector<Answer>& answers, const ModelDescription& model);

}  // namespace ringlet
