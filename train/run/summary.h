#pragma once

#include <optional>
#include <string>

#include "train/run/checkpoint/training_state.h"
#include "train/step/score.h"

namespace ringlet {

constexpr const char* kPatience = "--patience";  // The one reason to stop that leaves a run finished.

// How a run stands, or how it ended: what summary.json says besides the settings.
struct RunSummary {
  std::string status = "running";
  std::string error;
  std::string stop_reason;
  int64_t steps = 0;
  int64_t resumed_from = 0;
  double samples_per_second = 0;
  int64_t parameters = 0;
  int64_t optimizer_state_bytes = 0;  // These four are the largest rank's.
  int64_t peak_memory_bytes = 0;
  int64_t tensor_memory_bytes = 0;
  double input_wait_share = 0;
  int64_t skipped_images = 0;
  std::optional<Score> train;
  std::optional<Score> validation;
  std::optional<Score> test;
  std::optional<Score> baseline;  // Of a table, on the rows that were scored last.
  BestScore best;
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
