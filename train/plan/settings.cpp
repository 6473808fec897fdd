#include "train/plan/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "train/run/network.h"

namespace ringlet {
namespace {

using Json = nlohmann::ordered_json;

// The shortest decimal that means this float: 0.9, not 0.8999999761581421.
double as_typed(float value) { return std::stod(fmt::format("{}", value)); }

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// Nothing for a setting that only leads to the data, the network or the first weights, which are compared themselves.
// One that is not listed is fixed, so that a new setting cannot change unnoticed.
std::optional<Change::Kind> kind_of_setting(const std::string& name) {
  const auto among = [&](std::initializer_list<std::string_view> names) { return std::ranges::count(names, name) > 0; };
  if (among({"data", "classes", "val_split", "ignore", "keep", "decimal", "hidden", "init"})) return std::nullopt;
  if (among({"batch_size", "lr", "momentum", "weight_decay", "clip_norm", "schedule", "warmup_steps", "dropout",
             "dropout_rates", "shuffle", "random_crop", "random_flip"}))
    return Change::Kind::recipe;
  if (among({"epochs", "max_steps"})) return Change::Kind::length;
  if (among({"accumulate", "precision", "kernels", "collective", "log_every", "eval_every"}))
    return Change::Kind::routine;
  return Change::Kind::fixed;
}

}  // namespace

std::string settings_text(const Flags& flags, const Plan& plan, const Module& network, const Trace& trace) {
  std::vector<double> rates;
  for (const float rate : dropout_rates(trace)) rates.push_back(as_typed(rate));
  std::vector<std::string> frozen;
  for (const Parameter* parameter : network.parameters()) {
    if (!parameter->spec.trained) frozen.push_back(parameter->name);
  }

  Json settings{{"model", flags.model},
                {"data", flags.data},
                {"classes", plan.problem.classes},
                {"val_split", flags.val_split.value_or(0)},
                {"image_size", {plan.problem.height, plan.problem.width}},
                {"init", or_null(flags.init)},
                {"frozen", frozen},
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
                {"dropout", or_null(flags.dropout)},
                {"dropout_rates", rates},
                {"seed", flags.seed},
                {"shuffle", !flags.no_shuffle},
                {"precision", flags.precision},
                {"kernels", flags.kernels},
                {"collective", flags.collective},
                {"log_every", plan.log_every},
                {"eval_every", flags.no_eval ? Json() : Json(plan.eval_every)}};
  if (plan.problem.is_table()) {
    settings.erase("image_size");
    settings.update({{"target", flags.target},
                     {"log_target", flags.log_target},
                     {"ignore", flags.ignore},
                     {"keep", flags.keep},
                     {"decimal", or_null(flags.decimal)}});
  } else {
    settings.update({{"image_feature", or_null(flags.image_feature)},
                     {"label_feature", or_null(flags.label_feature)},
                     {"background", or_null(flags.background)},
                     {"pixel_max", or_null(flags.pixel_max)},
                     {"random_crop", flags.random_crop},
                     {"random_flip", flags.random_flip}});
  }
  if (!flags.hidden.empty()) settings["hidden"] = flags.hidden;
  return settings.dump(-1, ' ', false, Json::error_handler_t::replace);  // Paths need not be UTF-8.
}

// A setting that an earlier release did not record cannot be compared.
std::vector<Change> changes_between(const std::string& before, const std::string& now) {
  const Json earlier = Json::parse(before);
  const Json settings = Json::parse(now);
  std::vector<Change> changes;
  for (const auto& [name, value] : settings.items()) {
    const std::optional<Change::Kind> kind = kind_of_setting(name);
    if (kind && earlier.contains(name) && earlier.at(name) != value)
      changes.push_back({name, earlier.at(name).dump(), value.dump(), *kind});
  }
  return changes;
}

bool asks_for(const Flags& given, const std::string& setting) {
  const Flags unset;
  if (setting == "accumulate") return given.accumulate != unset.accumulate;
  if (setting == "precision") return given.precision != unset.precision;
  if (setting == "kernels") return given.kernels != unset.kernels;
  if (setting == "collective") return given.collective != unset.collective;
  return setting == "log_every" ? given.log_every.has_value() : given.eval_every.has_value();
}

}  // namespace ringlet
