#include "train/trainer.h"

#include <algorithm>
#include <fstream>

#include "dist/placement.h"
#include "dist/sharded_optimizer.h"
#include "engine/captured_step.h"
#include "engine/errors.h"
#include "io/data/sampler.h"
#include "io/model_file.h"
#include "kernels/profiler_range.h"
#include "ops/ops.h"
#include "train/console.h"
#include "train/evaluator.h"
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
      : flags(std::move(given)),
        data(load_data(flags.data, {.val_split = flags.val_split, .seed = flags.seed, .classes = flags.classes})),
        cx(make_backend(placement, cuda_options(flags))) {
    flags.val_split = data.val_split;
    plan = make_plan(flags, model, data, placement, ranks);

    cx.dropout_rate = flags.dropout;
    network = model.build(plan.problem);
    parameters = std::make_unique<Parameters>(cx, *network, Parameters::Options{.seed = flags.seed, .shards = ranks});
    if (!flags.init.empty()) load_weights(flags.init, *network);
  }
};

// Ranks with different copies of the data would take different numbers of steps, and wait for each other for ever.
void require_same_data(Group& group, const Data& data) {
  const std::vector<std::string> seen = group.gather_messages(fingerprint(data));
  const auto odd = std::ranges::find_if(seen, [&](const std::string& other) { return other != seen.front(); });
  if (odd == seen.end()) return;
  throw bad_input("the ranks see different data: rank 0 has {}, but rank {} has {}", seen.front(), odd - seen.begin(),
                  *odd);
}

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
        side_(std::make_shared<Pool>(cx_.backend().fork())),
        collectives_(make_collectives(group, placement,
                                      flags_.collective == "ring" ? Algorithm::ring : Algorithm::native, *side_)),
        optimizer_(cx_, *replica.parameters, *collectives_, plan_.optimizer),
        sampler_(data_.train.rows, plan_.batch_size, flags_.no_shuffle ? std::nullopt : std::optional(flags_.seed)),
        feeder_(cx_, data_, data_.train, plan_.problem, plan_.batch_size, group_, placement),
        validation_(evaluator_for(data_.validation)),
        test_(evaluator_for(data_.test)),
        captured_(cx_.backend(), [this] { enqueue_step(); }),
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
  // The all-gather of the last step's update opens this one, so that it can run beside forward within one graph.
  void enqueue_step() {
    optimizer_.start_gather();
    const Tensor loss = cross_entropy(cx_, network_(cx_, feeder_.images()), feeder_.labels());
    cx_.backward(loss);
    optimizer_.update();
  }

  void train_step(int64_t step) {
    const ProfilerRange range("step");
    speedometer_.begin_step();
    const std::span<const int64_t> rows = sampler_.batch(step);
    cx_.begin_step({.seed = flags_.seed,
                    .step = step,
                    .first_sample = feeder_.first_place(),
                    .samples = std::ssize(rows),
                    .learning_rate = static_cast<float>(plan_.schedule.rate(step))});
    feeder_.load(rows);
    if (uses_graph(flags_, placement_)) {
      captured_.run();
    } else {
      enqueue_step();
    }

    speedometer_.end_step(std::ssize(rows));
    outcome_.steps = step;
  }

  // All ranks see the same score, so all of them stop.
  static void require_finite(const Score& score, std::string_view loss, int64_t step) {
    if (score.diverged_at == 0) return;
    throw failure("the {} loss is not finite at step {}, so no model was saved; try a lower --lr, or --clip-norm", loss,
                  step);
  }

  void report_progress() {
    const Score score = collect_score(cx_, group_);
    require_finite(score, "training", score.diverged_at);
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
    optimizer_.gather();
    captured_.invalidate();
    if (validation_) outcome_.validation = score_split("validation", *validation_);
    if (test_ && (last || !validation_)) outcome_.test = score_split("test", *test_);
  }

  std::unique_ptr<Evaluator> evaluator_for(const Split& split) const {
    if (split.empty() || flags_.no_eval) return nullptr;
    return std::make_unique<Evaluator>(cx_, data_, split, plan_.problem, plan_.batch_size, group_, placement_);
  }

  Score score_split(const std::string& name, Evaluator& evaluator) {
    const Score score = evaluator.score(network_);
    require_finite(score, name, outcome_.steps);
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
    optimizer_.gather_exact();
    group_.on_root([&] {
      save_model(folder_->model_path(), network_,
                 {flags_.model, plan_.problem, {data_.height, data_.width}, data_.class_names});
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
  std::shared_ptr<Pool> side_;  // The collectives and the optimizer have a stream of their own.
  std::unique_ptr<Collectives> collectives_;
  ShardedOptimizer optimizer_;
  Sampler sampler_;
  Feeder feeder_;
  std::unique_ptr<Evaluator> validation_;
  std::unique_ptr<Evaluator> test_;
  CapturedStep captured_;  // After the collectives: NCCL wants its graphs destroyed first.
  Speedometer speedometer_;
  Console console_;
  std::unique_ptr<RunFolder> folder_;  // On rank 0.
  Outcome outcome_;
};

}  // namespace

Outcome train(const std::shared_ptr<Group>& group, const Model& model, Flags flags) {
  const DeviceChoice device = flags.device == "cpu"    ? DeviceChoice::cpu
                              : flags.device == "cuda" ? DeviceChoice::cuda
                                                       : DeviceChoice::automatic;
  const Placement placement = place(*group, device, flags.threads);
  flags.precision = precision_for(flags, placement);

  std::unique_ptr<Replica> replica;
  group->together([&] { replica = std::make_unique<Replica>(flags, model, placement, group->size()); });
  require_same_data(*group, replica->data);
  return Trainer(group, placement, *replica).run();
}

}  // namespace ringlet
