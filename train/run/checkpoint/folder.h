#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "train/run/checkpoint/training_state.h"

namespace ringlet {

// A run's checkpoints, step-00000123.safetensors and so on. Only rank 0 looks at them.
class CheckpointFolder {
 public:
  struct Search {
    std::optional<TrainingState> state;  // Nothing if there are no checkpoints.
    std::vector<std::string> warnings;   // One for each newer checkpoint that is damaged.
  };

  explicit CheckpointFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path path_for(int64_t step) const;

  // The newest checkpoint whose checksum holds. If there are some but none does, that is an error.
  Search newest_sound() const;

  // Before going on from `step`: deletes half-written files, and sets the later, damaged ones aside as *.damaged.
  void tidy(int64_t step) const;

  // Deletes all but the newest `count` and the best, and leaves alone what cannot be read as a checkpoint.
  void prune(int64_t count, int64_t best_step) const;

 private:
  std::map<int64_t, std::filesystem::path, std::greater<>> newest_first(const std::string& suffix = "") const;

  std::filesystem::path path_;
};

}  // namespace ringlet
