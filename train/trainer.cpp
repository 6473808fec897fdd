#include "train/trainer.h"

#include <algorithm>
#include <atomic>
#include <fstream>

#include "dist/rank_sum.h"
#include "engine/errors.h"
#include "kernels/backend.h"
#include "train/interruptions.h"
#include "train/plan/devices.h"
#include "train/record/logger.h"
#include "train/record/overview.h"
#include "train/run/checkpoint/file.h"
#include "train/run/network.h"
#include "train/run/setup.h"
#include "train/step/baseline.h"
#include "train/step/evaluator.h"
#include "train/step/speedometer.h"
#include "train/step/sync_check.h"

namespace ringlet {
namespace {

constexpr double kSecondsBetweenCheckpoints = 180;

// Linux's high-water mark of resident memory. getrusage() would count what the parent process held before exec.
int64_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> kibibytes;
  return kibibytes * 1024;
}

Error with_advice(const std::exception& exception) {
  Error error = as_error(exception);
  if (error.cause() != Error::Cause::out_of_memory) return error;
  return failure("{}; try a smaller --batch-size, or --accumulate N, which takes each batch in N parts", error.what());
}

// All ranks see the same score, so all of them stop.
void require_finite(const Score& score, std::string_view loss, int64_t step) {
  if (score.diverged_at == 0) return;
  throw failure("the {} loss is not finite at step {}, so no model was saved; try a lower --lr, or --clip-norm", loss,
                step);
}

// The collectives and the optimizer get a stream of their own.
std::unique_ptr<Collectives> connect(const RunSetup& run) {
  Context& cx = run.replica->cx;
  cx.rank_sum = make_rank_sum(run.group, run.placement.link, cx.pool());
  return make_collectives(run.group, run.placement, run.flags.collective, *std::make_shared<Pool>(cx.backend().fork()));
}

class Trainer {
 public:
  explicit Trainer(const RunSetup& run)
      : run_(run),
        group_(*run.group),
        flags_(run.flags),
        plan_(run.plan),
        replica_(*run.replica),
        collectives_(connect(run)),
        training_step_(replica_.cx, *replica_.network, replica_.parameters, *collectives_,
                       {plan_.optimizer, flags_.seed, uses_graph(flags_, run.placement), flags_.profile,
                        bucket_bytes(run.placement)}),
        feeder_(replica_.cx, run.data, run.data.train, plan_.problem,
                {.batch_size = plan_.epochs.batch_size,
                 .passes = plan_.passes,
                 .start = plan_.epochs.start,
                 .last_step = plan_.steps,
                 .shuffle_seed = flags_.no_shuffle ? std::nullopt : std::optional(flags_.seed),
                 .augmentation = plan_.augmentation,
                 .label_smoothing = plan_.label_smoothing},
                group_, run.placement),
        validation_(scored("validation", run.data.validation)),
        test_(scored("test", run.data.test)),
        speedometer_(replica_.cx.backend()),
        interruptions_(group_, flags_.time_limit,
                       flags_.checkpoint_every ? std::nullopt : std::optional(kSecondsBetweenCheckpoints)),
        result_{.parameters = parameter_count(*replica_.network),
                .optimizer_state_bytes = training_step_.optimizer().state_bytes(),
                .skipped_images = run.data.skipped} {}

  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer() { group_.on_failure(nullptr); }

  RunSummary train() {
    if (run_.start) resume(*run_.start);
    group_.on_root([&] {
      logger_ = std::make_unique<RunLogger>(run_);
      logger_->summary(result_);
      group_.on_failure([this](const Error& error) { logger_->failure(error.what(), step_); });
    });
    try {
      if (is_done()) evaluate(true);  // Only the results were missing.
      save_if_best();
      while (!is_done() && result_.stop_reason.empty()) advance();
      if (is_done()) score_finally();
      finish();
    } catch (const std::exception& exception) {
      if (logger_) {
        logger_->failure(with_advice(exception).what(), step_);
        if (!run_.placement.on_gpu() || group_.size() == 1)
          logger_->report({});  // Else the stream may wait for a peer.
      }
      throw;
    }
    return result_;
  }

 private:
  struct Scored {
    Scored(std::string split_name, const Split& rows, const Trainer& of)
        : name(std::move(split_name)),
          split(rows),
          evaluator(of.replica_.cx, of.run_.data, rows, of.plan_, of.group_, of.run_.placement) {
      if (of.run_.data.table) baseline = baseline_score(of.run_.data, rows);
    }

    std::string name;
    const Split& split;
    Evaluator evaluator;
    std::optional<Score> baseline;
  };

  bool is_done() const {
    if (step_ == plan_.steps) return true;
    const int64_t evaluations_since_best = step_ / plan_.eval_every - result_.best.step / plan_.eval_every;
    return flags_.patience && result_.best.step > 0 && evaluations_since_best >= *flags_.patience;
  }

  // A checkpoint follows whatever was logged up to its step, so that all of that is on the disk with it.
  void advance() {
    const int64_t step = step_ + 1;
    group_.set_activity(fmt::format("step {}", step));
    speedometer_.begin_step(feeder_.seconds_waited());
    speedometer_.end_step(training_step_.take_step(feeder_, static_cast<float>(plan_.schedule.rate(step))));
    result_.steps = step_ = step;

    const bool last = step == plan_.steps;
    if (flags_.check_sync) {
      training_step_.optimizer().gather();
      require_same_weights(group_, *replica_.network, step);
    }
    if (last || step % plan_.log_every == 0) report_progress();
    if (last || step % plan_.eval_every == 0) evaluate(last);

    const Interruptions::Decision decision = interruptions_.after_step();
    if (!is_done()) result_.stop_reason = decision.stop_reason;
    if (!result_.stop_reason.empty() || decision.checkpoint_due || checkpoint_planned(is_done())) checkpoint();
    save_if_best();
  }

  // After that step's checkpoint, so that a job that is killed between the two makes up for it when it resumes.
  void save_if_best() {
    if (step_ > 0 && result_.best.step == step_) save(run_.folder ? run_.folder->best_path() : "");
  }

  void save(const std::filesystem::path& path) {
    save_model(path, to_metadata(run_.description), *replica_.network, training_step_.optimizer(), group_);
  }

  void report_progress() {
    const Score score = collect_score(replica_.cx, group_, run_.data);
    require_finite(score, "training", score.diverged_at);
    const Progress progress{step_, score, plan_.schedule.rate(step_), speedometer_.samples_per_second(),
                            training_step_.optimizer().gradient_norm()};
    group_.on_root([&] { logger_->progress(progress); });
  }

  std::unique_ptr<Scored> scored(const std::string& name, const Split& split) const {
    if (split.empty() || flags_.no_eval) return nullptr;
    return std::make_unique<Scored>(name, split, *this);
  }

  // The test split's last score waits until the last checkpoint is safe, and beside a validation split it has no other.
  void evaluate(bool last) {
    if (flags_.no_eval && !last) return;
    speedometer_.pause();
    group_.set_activity(fmt::format("the evaluation after step {}", step_.load()));
    training_step_.gather_weights();
    if (step_ > result_.resumed_from) group_.on_root([&] { logger_->weights(step_); });
    if (validation_) {
      const Score score = result_.validation.emplace(score_split(*validation_, (last || flags_.patience) && !test_));
      if (result_.best.step == 0 || score.loss < result_.best.loss)
        result_.best = {step_, score.loss, score.regression ? std::nullopt : std::optional(score.accuracy)};
    } else if (test_ && !last) {
      result_.test = score_split(*test_, false);
    }
  }

  // A table with nothing held out is scored on its training rows.
  void score_finally() {
    group_.set_activity("the last evaluation");
    if (test_) result_.test = score_split(*test_, true);
    if (run_.data.table && !validation_ && !test_ && !flags_.no_eval)
      result_.train = score_split(*scored("train", run_.data.train), true);
  }

  Score score_split(Scored& scored, bool for_report) {
    if (for_report) predicted_ = {scored.name, scored.split};
    const Score score = scored.evaluator.score(*replica_.network, for_report ? &predicted_.predictions : nullptr);
    require_finite(score, scored.name, step_);
    result_.baseline = scored.baseline;
    group_.on_root([&] { logger_->score(step_, scored.name, score, result_.baseline); });
    return score;
  }

  bool checkpoint_planned(bool last) const {
    if (flags_.checkpoint_every == 0) return false;
    return last || result_.best.step == step_ || (flags_.checkpoint_every && step_ % *flags_.checkpoint_every == 0);
  }

  void checkpoint() {
    speedometer_.pause();
    group_.set_activity(fmt::format("the checkpoint after step {}", step_.load()));
    Metrics mine;
    replica_.cx.backend().download(replica_.cx.metrics(), &mine, sizeof(mine));
    const TrainingState state{.position = plan_.epochs.after(step_),
                              .identity = run_.resume.identity,
                              .moments = moment_names(plan_.optimizer),
                              .best = result_.best,
                              .unreported = group_.gather(mine)};
    const Score unreported = score_of(total(state.unreported), run_.data);
    require_finite(unreported, "training", unreported.diverged_at);

    group_.on_root([&] { run_.folder->sync_metrics(); });
    save_checkpoint(checkpoint_path(step_), run_.description, state, *replica_.network, training_step_.optimizer(),
                    group_);
    group_.on_root([&] {
      run_.folder->checkpoints().prune(flags_.keep_checkpoints, result_.best.step);
      logger_->summary(result_);
    });
    interruptions_.checkpoint_saved();
  }

  // On as many ranks as before, each takes up its own sums, and the next line of metrics has the same bits.
  void resume(const TrainingState& state) {
    result_.resumed_from = result_.steps = step_ = state.position.step;
    result_.best = state.best;
    group_.set_activity(fmt::format("the loading of step {}", state.position.step));
    load_checkpoint(checkpoint_path(step_), state, *replica_.network, training_step_.optimizer(), group_);
    Metrics mine = group_.is_root() ? total(state.unreported) : Metrics{};
    if (std::ssize(state.unreported) == group_.size()) mine = state.unreported[group_.rank()];
    replica_.cx.backend().upload(&mine, replica_.cx.metrics(), sizeof(mine));
  }

  // The summary comes last but for the report, which reads it: "finished" means that the model is there.
  void finish() {
    speedometer_.pause();
    result_.samples_per_second = speedometer_.samples_per_second();
    result_.input_wait_share = speedometer_.share_of_time(feeder_.seconds_waited());
    training_step_.gather_weights();
    save(run_.folder ? run_.folder->model_path() : "");

    result_.status = is_done() ? "finished" : "stopped";
    if (is_done() && step_ < plan_.steps) result_.stop_reason = kPatience;
    result_.peak_memory_bytes = std::ranges::max(group_.gather(peak_memory_bytes()));
    result_.tensor_memory_bytes = std::ranges::max(group_.gather(replica_.cx.pool().reserved_bytes()));
    result_.input_wait_share = std::ranges::max(group_.gather(result_.input_wait_share));
    group_.on_root([&] {
      if (const Profile* profile = replica_.cx.profile) logger_->say(profile->report(run_.placement.threads));
      logger_->close(result_, predicted_);
    });
  }

  std::filesystem::path checkpoint_path(int64_t step) const {
    return run_.folder ? run_.folder->checkpoints().path_for(step) : std::filesystem::path();
  }

  const RunSetup& run_;
  Group& group_;
  const Flags& flags_;
  const Plan& plan_;
  Replica& replica_;
  std::unique_ptr<Collectives> collectives_;  // Before the step: NCCL wants its graphs destroyed first.
  TrainingStep training_step_;
  Feeder feeder_;
  std::unique_ptr<Scored> validation_;
  std::unique_ptr<Scored> test_;
  Speedometer speedometer_;
  Interruptions interruptions_;
  std::unique_ptr<RunLogger> logger_;  // On rank 0.
  std::atomic<int64_t> step_ = 0;      // The last that was done. A watchdog's thread may read it.
  SplitPredictions predicted_;
  RunSummary result_;
};

}  // namespace

RunSummary train(const std::shared_ptr<Group>& group, const Model& model, const Flags& flags) {
  try {
    group->set_timeout(flags.timeout);
    const RunSetup run(group, model, flags);
    if (!run.finished) return Trainer(run).train();
    if (group->is_root()) fmt::print("{}", describe_finished(run));
    return {.status = "finished", .steps = run.plan.steps};
  } catch (const std::exception& exception) {
    throw with_advice(exception);
  }
}

}  // namespace ringlet
