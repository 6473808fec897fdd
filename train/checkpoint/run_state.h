#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/data/sampler.h"
#include "kernels/descriptors.h"

namespace ringlet {

constexpr int kCheckpointFormatVersion = 1;

// The evaluation with the lowest validation loss so far.
struct Best {
  int64_t step = 0;  // 0 before the first.
  double loss = 0;
};

// What tells one run from another.
struct Identity {
  std::string settings;  // JSON, as in summary.json.
  std::string data;      // The fingerprint of the training and validation rows.
};

// What a checkpoint holds besides tensors. There is no random state: every draw follows from the seed and the step.
struct RunState {
  Position position;
  Identity identity;
  std::vector<std::string> moments;  // PyTorch's names for the optimizer's.
  Best best;
  std::vector<Metrics> unreported;  // Each rank's sums since the last line of metrics.
};

// As JSON with the format version, and back.
std::string to_text(const RunState& state);
RunState state_from(const std::string& text);
int format_version_in(const std::string& text);

}  // namespace ringlet
