#pragma once

#include "io/model/description.h"
#include "train/run/checkpoint/run_state.h"
#include "train/run/run_folder.h"

namespace ringlet {

// Weights that an earlier start left, and what is known of how it came by them.
struct Earlier {
  std::filesystem::path file;
  std::string title;  // For messages.
  ModelDescription model;
  Identity identity;
  int64_t steps = 0;
  bool finished = false;  // Never so of a checkpoint.
};

// From a checkpoint, or from a model and the summary beside it. Nothing for a model that has none.
std::optional<Earlier> read_earlier(const std::filesystem::path& file);

// What a run's folders hold when it starts.
struct Past {
  std::optional<RunState> state;      // Of the newest sound checkpoint.
  std::vector<std::string> damage;    // Of newer ones.
  std::optional<Earlier> checkpoint;  // That checkpoint.
  std::optional<Earlier> model;       // In the run folder.

  const std::optional<Earlier>& any() const { return checkpoint ? checkpoint : model; }
};

Past find_past(const RunFolder& folder);

// `file` is --init, or empty. A retry may find the same weights at another path, or their path no longer.
void require_same_init(const Earlier& earlier, const std::string& file);
std::string init_checksum(const std::string& file);

// A run of 0.1.0 left no column out by itself, so it goes on as if --keep had named them all. Else nothing.
std::vector<std::string> columns_to_keep(const Earlier& earlier);

}  // namespace ringlet
