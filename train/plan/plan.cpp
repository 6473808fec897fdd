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
constexpr double kFineTuningSlowdown = 3;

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

Recipe fine_tuning_recipe(const Model& model) {
  Recipe gentler = model.recipe;
  gentler.learning_rate = std::stod(fmt::format("{:.3g}", gentler.learning_rate / kFineTuningSlowdown));
  return model.fine_tuning.value_or(gentler);
}

// A rate tuned for one optimizer is wrong for another, so naming one starts from PyTorch's defaults.
Recipe starting_recipe(const Flags& flags, Recipe recipe) {
  if (!flags.optimizer) return recipe;
  const Rule rule = *flags.optimizer;
  recipe.optimizer = {.rule = rule, .weight_decay = rule == Rule::adamw ? kTorchAdamwDecay : 0};
  recipe.learning_rate = kTorchLearningRate;
  recipe.decay = Decay::constant;
  recipe.label_smoothing = 0;
  recipe.augmentation = {};
  return recipe;
}

OptimizerSettings optimizer_for(const Flags& flags, OptimizerSettings optimizer) {
  optimizer.momentum = static_cast<float>(flags.momentum.value_or(optimizer.momentum));
  optimizer.weight_decay = static_cast<float>(flags.weight_decay.value_or(optimizer.weight_decay));
  optimizer.clip_norm = static_cast<float>(flags.clip_norm.value_or(optimizer.clip_norm));
  if (optimizer.momentum != 0 && optimizer.rule != Rule::sgd) {
    throw bad_input("--momentum is for --optimizer sgd, not for {}", word_for(optimizer.rule));
  }
  if (flags.nesterov && optimizer.momentum == 0) throw bad_input("--nesterov needs --optimizer sgd with a --momentum");
  optimizer.nesterov = (flags.nesterov || optimizer.nesterov) && optimizer.momentum != 0;
  return optimizer;
}

Augmentation augmentation_for(const Flags& flags, const Recipe& recipe, const Problem& problem) {
  if (flags.no_augment && !recipe.augmentation.any())
    throw bad_input("--no-augment would have no effect: this recipe has no crops, flips or shifts");
  const auto [crop, flip, shift] = flags.no_augment ? Augmentation() : recipe.augmentation;
  const Augmentation chosen{flags.random_crop.value_or(crop), flags.random_flip || flip,
                            flags.random_shift.value_or(shift)};
  if (chosen.shift > 0 && chosen.shift >= std::min(problem.height, problem.width))
    throw bad_input("--random-shift {} could move all of a {}x{} image out", chosen.shift, problem.height,
                    problem.width);
  return chosen;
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
               Position start, bool fine_tunes) {
  if (flags.batch_size && flags.batch_per_rank) throw bad_input("give --batch-size or --batch-per-rank, not both");
  if (flags.no_eval && flags.eval_every) throw bad_input("give --eval-every or --no-eval, not both");
  if (flags.patience && (flags.no_eval || data.validation.empty()))
    throw bad_input("--patience needs validation scores: give --val-split, and not --no-eval");
  if (flags.label_smoothing && data.classes == 0)
    throw bad_input("--label-smoothing is for classes, not for regression");
  const Recipe recipe = starting_recipe(flags, fine_tunes ? fine_tuning_recipe(model) : model.recipe);

  Plan plan{.problem = problem_for(flags, model, data), .optimizer = optimizer_for(flags, recipe.optimizer)};
  plan.label_smoothing = static_cast<float>(flags.label_smoothing.value_or(recipe.label_smoothing));
  plan.augmentation = augmentation_for(flags, recipe, plan.problem);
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
