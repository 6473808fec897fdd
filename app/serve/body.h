// The bodies of requests for predictions. Whatever is wrong with one is thrown as bad input.
#pragma once

#include <string>
#include <vector>

#include "app/inference/predictor.h"
#include "app/serve/budget.h"

namespace ringlet {

enum class BodyFormat {
  tf_serving,  // An object with "instances" or "inputs".
  any_json,    // That, or just the instances, or just one.
  json_lines,  // One of those on each line.
  npy,
  csv,
  image,
};

struct Query {
  std::vector<Sample> samples;
  std::vector<std::vector<std::string>> unknown_levels;  // For each sample.
  bool by_column = false;                                // They came as "inputs", and the answer goes as "outputs".
};

// May change the body, but not what it means. Images wait for their share of `decoding`.
Query read_body(std::string& body, BodyFormat format, const ModelDescription& model, Budget& decoding);

}  // namespace ringlet
