#include "train/settings.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace ringlet {
namespace {

using Json = nlohmann::ordered_json;

// The shortest decimal that means this float: 0.9, not 0.8999999761581421.
double as_typed(float value) { return std::stod(fmt::format("{}", value)); }

}  // namespace

std::string settings_text(const Flags& flags, const Plan& plan) {
  Json settings{{"model", flags.model},
                {"data", flags.data},
                {"classes", plan.problem.classes},
                {"val_split", flags.val_split.value_or(0)},
                {"image_size", {plan.problem.height, plan.problem.width}},
                {"init", flags.init.empty() ? Json() : Json(flags.init)},
                {"batch_size", plan.epochs.batch_size},
                {"accumulate", plan.passes},
                {"epochs", plan.epoch_of(plan.steps)},
                {"max_steps", plan.steps},
                {"optimizer", name_of(plan.optimizer.rule)},
                {"lr", plan.schedule.peak},
                {"momentum", as_typed(plan.optimizer.momentum)},
                {"weight_decay", as_typed(plan.optimizer.weight_decay)},
                {"clip_norm", as_typed(plan.optimizer.clip_norm)},
                {"schedule", name_of(plan.schedule.decay)},
                {"warmup_steps", plan.schedule.warmup_steps},
                {"dropout", flags.dropout ? Json(*flags.dropout) : Json()},
                {"seed", flags.seed},
                {"shuffle", !flags.no_shuffle},
                {"precision", flags.precision},
                {"kernels", flags.kernels},
                {"collective", flags.collective},
                {"log_every", plan.log_every},
                {"eval_every", flags.no_eval ? Json() : Json(plan.eval_every)}};
  if (plan.problem.is_table()) {
    settings.erase("image_size");
    settings.update({{"target", flags.target}, {"log_target", flags.log_target}, {"ignore", flags.ignore}});
  } else {
    settings.update({{"random_crop", flags.random_crop}, {"random_flip", flags.random_flip}});
  }
  if (!flags.hidden.empty()) settings["hidden"] = flags.hidden;
  if (!flags.image_feature.empty()) settings["image_feature"] = flags.image_feature;
  if (!flags.label_feature.empty()) settings["label_feature"] = flags.label_feature;
  if (flags.background) settings["background"] = *flags.background;
  if (flags.pixel_max) settings["pixel_max"] = *flags.pixel_max;
  if (!flags.keep.empty()) settings["keep"] = flags.keep;
  if (!flags.decimal.empty()) settings["decimal"] = flags.decimal;
  return settings.dump(-1, ' ', false, Json::error_handler_t::replace);  // Paths need not be UTF-8.
}

}  // namespace ringlet
