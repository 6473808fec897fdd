#pragma once

#include <mutex>

#include "train/record/console.h"
#include "train/record/tensorboard.h"
#include "train/run/setup.h"
#include "train/step/prediction.h"

namespace ringlet {

// What the network said of a split's rows, for the report.
struct SplitPredictions {
  std::string name;
  Split split;
  std::vector<Prediction> predictions;
};

// Everything that a run tells its user: on the console, in TensorBoard and in the run folder. Only rank 0 has one.
class RunLogger {
 public:
  // Opens the folder, and says what is about to be done.
  explicit RunLogger(const RunSetup& run);

  void say(const std::string& text) { console_.print(text); }
  void progress(const Progress& progress);
  void weights(int64_t step) { tensorboard_->log_weights(step, network_); }

  void score(int64_t step, const std::string& split, const Score& score, const std::optional<Score>& baseline);
  void summary(const RunSummary& result);
  void close(const RunSummary& result, const SplitPredictions& predicted);
  void report(const SplitPredictions& predicted);

  // May be called from any thread.
  void failure(const std::string& error, int64_t steps);

 private:
  RunSummary last_summary();

  const RunSetup& run_;
  RunFolder& folder_;
  const Module& network_;
  Console console_;
  std::unique_ptr<TensorBoardLog> tensorboard_;
  std::string layers_;
  std::mutex summary_mutex_;
  RunSummary last_summary_;
};

}  // namespace ringlet
