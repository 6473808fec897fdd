#include "train/by_hand.h"

#include <numeric>

#include "dist/rank_sum.h"
#include "engine/errors.h"
#include "io/formats/load.h"
#include "io/model/file.h"
#include "train/run/checkpoint/file.h"
#include "train/step/score.h"
#include "train/step/training_step.h"

namespace ringlet {

struct Job::State {
  // A program that calls the collectives itself counts on rank r owning slice r.
  static Placement in_rank_order(Placement placement) {
    placement.hosts.clear();
    return placement;
  }

  State(const std::shared_ptr<Group>& ranks, const JobOptions& options)
      : group(ranks),
        placement(place(*group, options.use_gpu ? DeviceChoice::automatic : DeviceChoice::cpu, options.threads)),
        cx(make_backend(placement, options.cuda)),
        collectives(make_collectives(group, in_rank_order(placement), Algorithm::ring, cx.pool())) {
    cx.rank_sum = make_rank_sum(group, placement.link, cx.pool());
  }

  std::shared_ptr<Group> group;
  Placement placement;
  Context cx;
  std::unique_ptr<Collectives> collectives;
};

int Job::rank() const { return state_.group->rank(); }
int Job::size() const { return state_.group->size(); }
Context& Job::context() { return state_.cx; }
Collectives& Job::collectives() { return *state_.collectives; }
std::shared_ptr<Transport> Job::transport() { return state_.group; }
std::vector<std::string> Job::gather(const std::string& mine) { return state_.group->gather_messages(mine); }

double Job::sum(double mine) {
  const std::vector<double> all = state_.group->gather(mine);
  return std::accumulate(all.begin(), all.end(), 0.0);
}

Metrics Job::take_metrics(Context& cx) { return total(state_.group->gather(cx.take_metrics())); }

int run_job(const std::string& program, const std::function<void(Job&)>& body, const JobOptions& options) {
  return run_mpi_group(program, [&](const std::shared_ptr<Group>& group) {
    group->set_timeout(options.timeout);
    Job::State state(group, options);
    Job job(state);
    body(job);
  });
}

struct Batches::State {
  Context cx;  // With a step of its own, since the images are made before the job's begins.
  uint64_t seed;
  Data data;
  Problem problem;
  std::unique_ptr<Feeder> feeder;
};

Batches::Batches(Job& job, const std::string& path, const Options& options)
    : state_(new State{job.context().for_inference(), options.seed}) {
  if (options.batch_size < 1 || options.image_size < 0) {
    throw bad_input("Batches: batch_size must be 1 or more and image_size 0 or more, not {} and {}", options.batch_size,
                    options.image_size);
  }
  Group& group = *job.state_.group;
  Data& data = state_->data;
  group.together([&] { data = load_data(path, {.val_split = 0, .image_side = options.image_size}); });
  const Split& split = !options.held_out ? data.train : data.test.empty() ? data.validation : data.test;
  if (split.empty()) throw bad_input("{}: has no labelled test or validation images", path);

  const Extent size = options.image_size > 0 ? Extent(options.image_size) : Extent(data.height, data.width);
  state_->problem = {.height = size.h, .width = size.w, .channels = data.channels, .classes = data.classes};
  const Feeder::Options feeding{.batch_size = options.batch_size,
                                .shuffle_seed = options.held_out ? std::nullopt : std::optional(options.seed),
                                .augmentation = options.augmentation};
  state_->feeder =
      std::make_unique<Feeder>(state_->cx, data, split, state_->problem, feeding, group, job.state_.placement);
}

Batches::~Batches() = default;
const Problem& Batches::problem() const { return state_->problem; }
int64_t Batches::steps_per_epoch() const { return state_->feeder->steps_per_epoch(); }

Batch Batches::next() {
  StepState part = state_->feeder->next().state;
  part.seed = state_->seed;
  state_->cx.begin_step(part);
  return {state_->feeder->inputs(), state_->feeder->answers(), part.first_sample, part.samples, part.rows};
}

struct Weights::State {
  State(Job::State& rank, Module& module, const Options& given)
      : job(rank), network(module), options(given), parameters(job.cx, network, {options.seed, job.group->size()}) {
    start();
  }

  void start() {
    step.reset();
    step = std::make_unique<TrainingStep>(
        job.cx, network, parameters, *job.collectives,
        TrainingStep::Options{
            .optimizer = options.optimizer, .seed = options.seed, .bucket_bytes = bucket_bytes(job.placement)});
    updates = 0;
  }

  Job::State& job;
  Module& network;
  Options options;
  Parameters parameters;
  std::unique_ptr<TrainingStep> step;
  int64_t updates = 0;
  bool step_begun = false;
};

Weights::Weights(Job& job, Module& network, const Options& options) {
  for (const Parameter* parameter : network.parameters()) {
    if (parameter->value.gradient && parameter->value.gradient->on_ready)
      throw bad_input("Weights: this network already has them; to change their values, call load()");
  }
  state_ = std::make_unique<State>(job.state_, network, options);
}

Weights::~Weights() = default;

void Weights::begin_step(const Batch& batch, float learning_rate) {
  state_->step->begin_pass(
      {.step = state_->updates + 1, .first_sample = batch.first_sample, .samples = batch.samples, .rows = batch.rows},
      learning_rate);
  state_->step_begun = true;
}

void Weights::update() {
  if (!std::exchange(state_->step_begun, false))
    throw bad_input("update: each step must start with Weights::begin_step");
  state_->step->update();
  state_->step->gather_weights();
  ++state_->updates;
  state_->job.group->note_progress();
}

void Weights::save(const std::string& path) {
  if (state_->step_begun) throw bad_input("save: a step is under way; call update() first");
  const Metadata metadata{{"format", "pt"}};
  const auto is_ours = [&] { return SafetensorsReader(path).metadata() == metadata; };
  state_->job.group->on_root([&] { require_replaceable(path, "save", "a file of weights", is_ours); });
  save_model(path, metadata, state_->network, state_->step->optimizer(), *state_->job.group);
}

void Weights::load(const std::string& path) {
  if (state_->step_begun) throw bad_input("load: a step is under way; call update() first");
  state_->parameters.allocate_exact();
  state_->job.group->together([&] { load_weights(path, state_->network); });
  state_->start();
}

}  // namespace ringlet
