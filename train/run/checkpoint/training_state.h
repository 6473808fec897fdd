#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/data/sampler.h"
#include "kernels/geometry.h"
#include "kernels/step.h"

namespace ringlet {

constexpr int kCheckpointFormatVersion = 2;

// The evaluation with the lowest validation loss so far.
struct BestScore {
  int64_t step = 0;  // 0 before the first.
  double loss = 0;
  std::optional<double> accuracy;  // Not in regression.
};

// What tells one run from another, besides the network, which its model file has.
struct RunIdentity {
  std::string settings;              // JSON, as in summary.json.
  std::string data;                  // The fingerprint of the training and validation rows.
  std::string test;                  // That of the test rows.
  std::string init;                  // The checksum of the --init file, if there was one.
  std::vector<std::string> changes;  // Of the settings on the way: "after step 200: lr 0.003 to 0.001".

  bool is_version_1() const { return test.empty(); }  // It has only the settings, and a sampled_fingerprint().
};

// What a checkpoint holds besides tensors. There is no random state: every draw follows from the seed and the step.
struct TrainingState {
  Position position;
  RunIdentity identity;
  std::vector<std::string> moments;  // PyTorch's names for the optimizer's.
  BestScore best;
  std::vector<Metrics> unreported;  // Each rank's sums since the last line of metrics.
};

// As JSON with the format version, and back.
std::string to_text(const TrainingState& state);
TrainingState state_from(const std::string& text);
int format_version_in(const std::string& text);

}  // namespace ringlet
