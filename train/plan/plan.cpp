#include "train/plan/plan.h"

#include <algorithm>
#include <cmath>

#include "engine/errors.h"

namespace ringlet {
namespace {

constexpr int64_t kCpuLogEvery = 10;
constexpr int64_t kGpuLogEvery = 100;      // Reading the metrics lets the GPU run dry.
constexpr int64_t kTableEvaluations = 25;  // At most, by default: a small table has very many epochs.
constexpr double kTorchLearningRate = 1e-3;
constexpr float kTorchAdamwDecay = 0.01F;

Problem problem_for(const Flags& flags, const Model& model, const Data& data) {
  if (data.table) return {.classes = data.classes, .features = data.table->features(), .hidden = flags.hidden};
  const int64_t side = flags.image_size.value_or(model.image_size);
  const Problem problem{
      side > 0 ? side : data.height, side > 0 ? side : data.width, data.channels, data.classes, 0, flags.hidden};
  if (std::min(problem.height, problem.width) < model.smallest_side) {
    throw bad_input("{} needs images of {} pixels a side or more, not {}x{}; raise --image-size", model.name,
                    model.smallest_side, problem.height, problem.width);
  }
  return problem;
}

// A rate tuned for one optimizer is wrong for another, so naming one starts from PyTorch's defaults.
Recipe starting_recipe(const Flags& flags, Recipe recipe) {
  if (!flags.optimizer) return recipe;
  const Rule rule = *flags.optimizer;
  recipe.optimizer = {.rule = rule, .weight_decay = rule == Rule::adamw ? kTorchAdamwDecay : 0};
  recipe.learning_rate = kTorchLearningRate;
  recipe.decay = Decay::constant;
  return recipe;
}

OptimizerSettings optimizer_for(const Flags& flags, OptimizerSettings optimizer) {
  optimizer.momentum = static_cast<float>(flags.momentum.value_or(optimizer.momentum));
  optimizer.weight_decay = static_cast<float>(flags.weight_decay.value_or(optimizer.weight_decay));
  optimizer.clip_norm = static_cast<float>(flags.clip_norm.value_or(optimizer.clip_norm));
  if (optimizer.momentum != 0 && optimizer.rule != Rule::sgd) {
    throw bad_input("--momentum is for --optimizer sgd, not for {}", word_for(optimizer.rule));
  }
  return optimizer;
}

Schedule schedule_for(const Flags& flags, const Recipe& recipe, int64_t steps) {
  const Decay decay = flags.schedule.value_or(recipe.decay);
  return {.peak = flags.lr.value_or(recipe.learning_rate),
          .decay = decay,
          .warmup_steps = flags.warmup_steps.value_or(decay == Decay::cosine ? steps / 10 : 0),
          .steps = steps};
}

}  // namespace

Plan make_plan(const Flags& flags, const Model& model, const Data& data, const Placement& placement, int ranks,
               Position start) {
  if (flags.batch_size && flags.batch_per_rank) throw bad_input("give --batch-size or --batch-per-rank, not both");
  if (flags.no_eval && flags.eval_every) throw bad_input("give --eval-every or --no-eval, not both");
  const Recipe recipe = starting_recipe(flags, model.recipe);

  Plan plan{.problem = problem_for(flags, model, data), .optimizer = optimizer_for(flags, recipe.optimizer)};
  plan.epochs = {data.train.size(),
                 flags.batch_per_rank ? *flags.batch_per_rank * ranks : flags.batch_size.value_or(recipe.batch_size),
                 start};
  plan.passes = std::min(flags.accumulate, ceil_div(plan.epochs.batch_size, ranks));
  const int64_t epoch = plan.epochs.steps_per_epoch();
  const int64_t epochs = flags.epochs.value_or(std::max(recipe.epochs, ceil_div(recipe.least_steps, epoch)));
  plan.steps = epochs < plan.epoch_of(start.step) ? 0 : plan.epochs.last_step_of(epochs);
  if (flags.max_steps) plan.steps = flags.epochs ? std::min(plan.steps, *flags.max_steps) : *flags.max_steps;
  plan.overshot = plan.steps < start.step;
  plan.steps = std::max(plan.steps, start.step);
  plan.schedule = schedule_for(flags, recipe, plan.steps);
  plan.log_every = flags.log_every.value_or(placement.on_gpu() ? kGpuLogEvery : kCpuLogEvery);
  plan.eval_every =
      flags.eval_every.value_or(data.table ? epoch * ceil_div(plan.steps, epoch * kTableEvaluations) : epoch);
  return plan;
}

}  // namespace ringlet
