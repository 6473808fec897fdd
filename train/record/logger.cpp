#include "train/record/logger.h"

#include <fmt/format.h>

#include "train/record/overview.h"
#include "train/record/report/report.h"

namespace ringlet {

RunLogger::RunLogger(const RunSetup& run)
    : run_(run),
      folder_(*run.folder),
      network_(*run.replica->network),
      console_(run.plan, run.flags.log_every.has_value()) {
  const int ranks = run.group->size();
  layers_ = describe_network(run.trace, network_, run.flags.model);
  folder_.open(run.flags, run.resume.identity, run.plan, run.placement, ranks);
  tensorboard_ = std::make_unique<TensorBoardLog>(folder_.events_path(), run.plan.epochs.start.step + 1);
  tensorboard_->log_graph(run.trace);
  tensorboard_->log_samples(run.data);

  say(describe_data(run.data, run.plan) + layers_ + describe_init(run) +
      describe_machine(run.replica->cx.backend(), run.placement, run.flags, ranks) + describe_plan(run.plan, ranks) +
      describe_output(run) + "\n");
}

void RunLogger::progress(const Progress& progress) {
  folder_.log_progress(progress);
  tensorboard_->log_progress(progress);
  console_.print_progress(progress);
}

void RunLogger::score(int64_t step, const std::string& split, const Score& score,
                      const std::optional<Score>& baseline) {
  console_.print_score(step, split, score, baseline);
  if (split == "train" || folder_.had_score(step, split)) return;  // The train lines are those of the steps.
  folder_.log_score(step, split, score);
  tensorboard_->log_score(step, split, score);
}

void RunLogger::summary(const RunSummary& result) {
  const std::scoped_lock lock(summary_mutex_);
  folder_.write_summary(result);
  last_summary_ = result;
}

void RunLogger::close(const RunSummary& result, const SplitPredictions& predicted) {
  summary(result);
  if (result.stop_reason == kPatience) {
    say(fmt::format("Finished after step {}: the validation loss has not fallen since step {}\n", result.steps,
                    result.best.step));
  } else if (!result.stop_reason.empty()) {
    say(fmt::format(
        "Stopped by {} after step {}, and saved a checkpoint. To go on, run the same command with --out {}\n",
        result.stop_reason, result.steps, folder_.path().string()));
  }
  say(fmt::format("Saved {}\n", folder_.model_path().string()));
  if (result.best.step > 0 && result.best.step < result.steps && std::filesystem::exists(folder_.best_path())) {
    say(fmt::format("Saved {}, from step {} with a validation loss of {:.4g}; commands take it as {}:best\n",
                    folder_.best_path().string(), result.best.step, result.best.loss, folder_.path().string()));
  }
  report(predicted);
}

RunSummary RunLogger::last_summary() {
  const std::scoped_lock lock(summary_mutex_);
  return last_summary_;
}

// The model does not depend on it, so a report that cannot be written is no failure of the run.
void RunLogger::report(const SplitPredictions& predicted) {
  try {
    const RunSummary summary = last_summary();
    write_report({run_, summary, run_.data, network_, layers_, predicted.name, predicted.split, predicted.predictions});
    say(fmt::format("Saved {}\n", folder_.report_path().string()));
  } catch (const std::exception& problem) {
    say(fmt::format("Warning  no report was written: {}\n", problem.what()));
  }
}

void RunLogger::failure(const std::string& error, int64_t steps) {
  const std::scoped_lock lock(summary_mutex_);
  last_summary_.status = "failed";
  last_summary_.error = error;
  last_summary_.steps = steps;
  try {
    folder_.write_summary(last_summary_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first error is the one to report.
  }
}

}  // namespace ringlet
