#pragma once

#include <filesystem>

#include "engine/module.h"
#include "engine/trace.h"
#include "io/data/dataset.h"
#include "io/events/event_file.h"
#include "train/run/summary.h"

namespace ringlet {

// What a run shows in TensorBoard, as it goes. Only rank 0 has one.
class TensorBoardLog {
 public:
  // What earlier starts of the run logged from `first_step` on is withdrawn.
  TensorBoardLog(const std::filesystem::path& folder, int64_t first_step)
      : events_(folder, first_step), first_step_(first_step) {}

  void log_graph(const Trace& trace) { events_.add_graph(trace); }
  void log_samples(const Data& data);  // Some training images; nothing for a table.
  void log_progress(const Progress& progress);
  void log_score(int64_t step, const std::string& split, const Score& score);
  void log_weights(int64_t step, const Module& network);  // Parameter::value must be gathered.

 private:
  EventFile events_;
  int64_t first_step_;
};

}  // namespace ringlet
