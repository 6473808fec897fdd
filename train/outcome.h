#pragma once

#include <optional>
#include <string>

#include "train/score.h"

namespace ringlet {

// How a run stands, or how it ended: what summary.json says besides the settings.
struct Outcome {
  std::string status = "running";
  std::string error;
  int64_t steps = 0;
  double samples_per_second = 0;
  int64_t parameters = 0;
  int64_t optimizer_state_bytes = 0;  // These three are the largest rank's.
  int64_t peak_memory_bytes = 0;
  int64_t tensor_memory_bytes = 0;
  std::optional<Score> validation;
  std::optional<Score> test;
};

// The steps since the last report of progress.
struct Progress {
  int64_t step = 0;
  Score score;
  double learning_rate = 0;
  double samples_per_second = 0;  // Of the run so far.
  double gradient_norm = 0;       // Of the last step.
};

}  // namespace ringlet
