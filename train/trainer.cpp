#include "train/trainer.h"

#include <algorithm>
#include <fstream>

#include "dist/placement.h"
#include "dist/sharded_optimizer.h"
#include "engine/errors.h"
#include "io/model_file.h"
#include "io/sampler.h"
#include "ops/ops.h"
#include "train/console.h"
#include "train/overview.h"
#include "train/run_folder.h"
#include "train/speedometer.h"

namespace ringlet {
namespace {

// Linux's high-water mark of resident memory. getrusage() would count what the parent process held before exec.
int64_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> kibibytes;
  return kibibytes * 1024;
}

// What a rank can get ready by itself.
struct Replica {
  Flags flags;
  Data data;
  Plan plan;
  Context cx;
  std::unique_ptr<Module> network;
  std::unique_ptr<Parameters> parameters;

  Replica(Flags given, const Model& model, const Placement& placement, int ranks)
      : flags(std::move(given)), data(load_data(flags.data, flags.classes)), cx(make_backend(placement)) {
    flags.val_split = validation_amount(flags, data);
    hold_out(data, *flags.val_split, flags.seed);
    plan = make_plan(flags, model, data, ranks);

    cx.dropout_rate = flags.dropout;
    network = model.build(plan.problem);
    parameters = std::make_unique<Parameters>(cx, *network, Parameters::Options{.seed = flags.seed, .shards = ranks});
    if (!flags.init.empty()) load_weights(flags.init, *network);
  }
};

class Trainer {
 public:
  Trainer(const std::shared_ptr<Group>& group, const Placement& placement, Replica& replica)
      : group_(*group),
        placement_(placement),
        flags_(replica.flags),
        data_(replica.data),
        plan_(replica.plan),
        cx_(replica.cx),
        network_(*replica.network),
        collectives_(make_collectives(group, placement,
                                      flags_.collective == "ring" ? Algorithm::ring : Algorithm::native, cx_.pool())),
        optimizer_(cx_, *replica.parameters, *collectives_, plan_.optimizer),
        sampler_(data_.train.rows, plan_.batch_size, flags_.no_shuffle ? std::nullopt : std::optional(flags_.seed)),
        feeder_(data_, data_.train, plan_.problem, plan_.batch_size, group_),
        speedometer_(cx_.backend()),
        console_(plan_, flags_.log_every.has_value()),
        outcome_{.parameters = parameter_count(network_), .optimizer_state_bytes = optimizer_.state_bytes()} {}

  Outcome run() {
    group_.on_root([&] { open(); });
    try {
      for (int64_t step = 1; step <= plan_.steps; ++step) {
        train_step(step);
        const bool last = step == plan_.steps;
        if (last || step % plan_.log_every == 0) report_progress();
        if (!flags_.no_eval && (last || step % plan_.eval_every == 0)) score_held_out(last);
      }
      finish();
    } catch (const std::exception& exception) {
      record_failure(exception);
      throw;
    }
    return outcome_;
  }

 private:
  void train_step(int64_t step) {
    speedometer_.begin_step();
    const std::span<const int64_t> rows = sampler_.batch(step);
    cx_.begin_step({.seed = flags_.seed,
                    .step = step,
                    .first_sample = feeder_.first_place(),
                    .samples = std::ssize(rows),
                    .learning_rate = static_cast<float>(plan_.schedule.rate(step))});

    const Batch batch = feeder_.load(cx_, rows);
    const Tensor loss = cross_entropy(cx_, network_(cx_, batch.images), batch.labels);
    cx_.backward(loss);
    optimizer_.step();

    speedometer_.end_step(std::ssize(rows));
    outcome_.steps = step;
  }

  // All ranks see the same score, so all of them stop.
  void require_finite(const Score& score, int64_t step) const {
    if (score.diverged_at == 0) return;
    throw failure("the loss is not finite at step {}, so no model was saved; try a lower --lr, or --clip-norm", step);
  }

  void report_progress() {
    const Score score = collect_score(cx_, group_);
    require_finite(score, score.diverged_at);
    outcome_.samples_per_second = speedometer_.samples_per_second();
    const Progress progress{outcome_.steps, score, plan_.schedule.rate(outcome_.steps), outcome_.samples_per_second};
    group_.on_root([&] {
      folder_->log_progress(progress);
      console_.print_progress(progress);
    });
  }

  // Where there is a validation split, the test split is kept for the end.
  void score_held_out(bool last) {
    speedometer_.pause();
    if (!data_.validation.empty()) outcome_.validation = score_split("validation", data_.validation);
    if (!data_.test.empty() && (last || data_.validation.empty())) outcome_.test = score_split("test", data_.test);
  }

  Score score_split(const std::string& name, const Split& split) {
    const Score score = evaluate(cx_, network_, data_, split, plan_.problem, plan_.batch_size, group_);
    require_finite(score, outcome_.steps);
    group_.on_root([&] {
      folder_->log_score(outcome_.steps, name, score);
      console_.print_score(outcome_.steps, name, score);
    });
    return score;
  }

  void open() {
    const std::string layers = describe_network(cx_, network_, flags_.model, plan_.problem);
    folder_ = std::make_unique<RunFolder>(flags_, plan_, placement_, group_.size());
    folder_->write_summary(outcome_);
    console_.print(describe_data(data_, plan_) + layers +
                   describe_machine(cx_.backend(), placement_, flags_, group_.size()) +
                   describe_plan(plan_, group_.size()) + fmt::format("Output   {}\n\n", folder_->path().string()));
  }

  void finish() {
    group_.on_root([&] {
      save_model(folder_->model_path(), network_, {flags_.model, plan_.problem, {data_.height, data_.width}});
    });
    outcome_.status = "finished";
    outcome_.peak_memory_bytes = std::ranges::max(group_.gather(peak_memory_bytes()));
    outcome_.tensor_memory_bytes = std::ranges::max(group_.gather(cx_.pool().reserved_bytes()));
    group_.on_root([&] {
      folder_->write_summary(outcome_);
      console_.print(fmt::format("Saved {}\n", folder_->model_path().string()));
    });
  }

  void record_failure(const std::exception& exception) {
    if (!folder_) return;
    outcome_.status = "failed";
    outcome_.error = as_error(exception).what();
    try {
      folder_->write_summary(outcome_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first error is the one to report.
    }
  }

  Group& group_;
  const Placement& placement_;
  const Flags& flags_;
  const Data& data_;
  const Plan& plan_;
  Context& cx_;
  Module& network_;
  std::unique_ptr<Collectives> collectives_;
  ShardedOptimizer optimizer_;
  Sampler sampler_;
  Feeder feeder_;
  Speedometer speedometer_;
  Console console_;
  std::unique_ptr<RunFolder> folder_;  // On rank 0.
  Outcome outcome_;
};

}  // namespace

Outcome train(const std::shared_ptr<Group>& group, const Model& model, const Flags& flags) {
  const DeviceChoice device = flags.device == "cpu"    ? DeviceChoice::cpu
                              : flags.device == "cuda" ? DeviceChoice::cuda
                                                       : DeviceChoice::automatic;
  const Placement placement = place(*group, device, flags.threads);

  std::unique_ptr<Replica> replica;
  group->together([&] { replica = std::make_unique<Replica>(flags, model, placement, group->size()); });
  return Trainer(group, placement, *replica).run();
}

}  // namespace ringlet
