#pragma once

#include "io/model/description.h"
#include "train/run/checkpoint/training_state.h"
#include "train/run/run_folder.h"

namespace ringlet {

// Weights that an earlier start left, and what is known of how it came by them.
struct SavedWeights {
  std::filesystem::path file;
  std::string title;  // For messages.
  ModelDescription model;
  RunIdentity identity;
  int64_t steps = 0;
  bool finished = false;  // Never so of a checkpoint.
  bool out_of_patience = false;
};

// From a checkpoint, or from a model and the summary beside it. Nothing for a model that has none.
std::optional<SavedWeights> read_saved_weights(const std::filesystem::path& file);

// What a run's folders hold when it starts.
struct SavedRun {
  std::optional<TrainingState> state;      // Of the newest sound checkpoint.
  std::vector<std::string> damage;         // Of newer ones.
  std::optional<SavedWeights> checkpoint;  // That checkpoint.
  std::optional<SavedWeights> model;       // In the run folder.

  const std::optional<SavedWeights>& weights() const { return checkpoint ? checkpoint : model; }
};

SavedRun find_saved_run(const RunFolder& folder);

// `file` is --init, or empty. A retry may find the same weights at another path, or their path no longer.
void require_same_init(const SavedWeights& earlier, const std::string& file);
std::string init_checksum(const std::string& file);

// A run of 0.1.0 left no column out by itself, so it goes on as if --keep had named them all. Else nothing.
std::vector<std::string> columns_to_keep(const SavedWeights& earlier);

}  // namespace ringlet
