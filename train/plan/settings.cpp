#include "train/plan/settings.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "train/run/network.h"

// An unset flag is null.
template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(ordered_json& to, const std::optional<Value>& from) {
    to = from ? ordered_json(*from) : ordered_json();
  }
  static void from_json(const ordered_json& from, std::optional<Value>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<Value>());
  }
};

namespace ringlet {

struct AnyValue {
  template <class Value>
  operator Value() const;
};

namespace {

using Json = nlohmann::ordered_json;

// Flags has as many members as it takes initialisers.
template <class... Values>
consteval size_t count_members() {
  if constexpr (requires { Flags{Values()..., AnyValue()}; }) return count_members<Values..., AnyValue>();
  return sizeof...(Values);
}

// The table without its sections. This does not compile unless every member of Flags has a row, and only one.
constexpr auto kFlags = [] {
  std::array<Flag, count_members<>()> flags{};
  auto end = flags.begin();
  for (const FlagSection& section : kFlagTable) end = std::ranges::copy(section.flags, end).out;
  return flags;
}();
static_assert(std::ranges::all_of(kFlags,
                                  [](const Flag& flag) {
                                    return !flag.spelling.empty() &&
                                           std::ranges::count(kFlags, flag.member, &Flag::member) == 1;
                                  }),
              "every member of Flags needs one row in kFlagTable");

bool is_given(const Flags& flags, const Flag& flag) {
  return std::visit([&](auto member) { return flags.*member != Flags().*member; }, flag.member);
}

bool suits(const Flag& flag, bool table) { return flag.only_for != (table ? OnlyFor::images : OnlyFor::tables); }

// --max-steps is recorded as max_steps, and --no-shuffle as shuffle.
std::string setting_of(const Flag& flag) {
  return absl::StrReplaceAll(std::string(flag.name()), {{"--no-", ""}, {"--", ""}, {"-", "_"}});
}

Json value_of(const Flags& flags, const Flag& flag) {
  const auto to_json = [](const auto& value) -> Json {
    if constexpr (Choice<decltype(value)>) return word_for(value);
    return value;
  };
  const Json value = std::visit([&](auto member) { return to_json(flags.*member); }, flag.member);
  if (flag.spelling.starts_with("--no-")) return !value.get<bool>();
  return value == "" ? Json() : value;  // NOLINT(readability-container-size-empty): no JSON text is empty().
}

// One that is no flag's is fixed, so that it cannot change unnoticed.
Effect effect_of(const std::string& setting) {
  const auto* flag = std::ranges::find(kFlags, setting == "dropout_rates" ? "dropout" : setting, setting_of);
  return flag != kFlags.end() ? flag->effect : Effect::fixed;
}

// The shortest decimal that means this float: 0.9, not 0.8999999761581421.
double as_typed(float value) { return std::stod(fmt::format("{}", value)); }

// With what the recipe and the data have settled.
Flags in_force(Flags flags, const Plan& plan) {
  flags.classes = plan.problem.classes;
  flags.batch_size = plan.epochs.batch_size;
  flags.accumulate = plan.passes;
  flags.epochs = plan.epoch_of(plan.steps);
  flags.max_steps = plan.steps;
  flags.optimizer = plan.optimizer.rule;
  flags.lr = plan.schedule.peak;
  flags.momentum = as_typed(plan.optimizer.momentum);
  flags.nesterov = plan.optimizer.nesterov;
  flags.label_smoothing = as_typed(plan.label_smoothing);
  flags.random_crop = plan.augmentation.crop;
  flags.random_flip = plan.augmentation.flip;
  flags.random_shift = plan.augmentation.shift;
  flags.weight_decay = as_typed(plan.optimizer.weight_decay);
  flags.clip_norm = as_typed(plan.optimizer.clip_norm);
  flags.schedule = plan.schedule.decay;
  flags.warmup_steps = plan.schedule.warmup_steps;
  flags.log_every = plan.log_every;
  if (!flags.no_eval) flags.eval_every = plan.eval_every;
  return flags;
}

}  // namespace

const Flag& flag_named(std::string_view name) {
  return kFlags.at(std::ranges::find(kFlags, name, &Flag::name) - kFlags.begin());
}

std::optional<Flags> broadcast_flags(Group& group, const std::optional<Flags>& flags) {
  Json values;
  for (const Flag& flag : kFlags) {
    if (flags) std::visit([&](auto member) { values[flag.spelling] = (*flags).*member; }, flag.member);
  }
  std::string message;
  Json::to_cbor(values, message);
  values = Json::from_cbor(group.broadcast(message));
  if (values.is_null()) return std::nullopt;
  Flags received;
  for (const Flag& flag : kFlags)
    std::visit([&](auto member) { values.at(flag.spelling).get_to(received.*member); }, flag.member);
  return received;
}

void require_fitting_flags(const Flags& flags, const Model& model) {
  for (const Flag& flag : kFlags) {
    if (suits(flag, model.for_tables) || !is_given(flags, flag)) continue;
    throw bad_input("{} is not for --model {}, which takes {}", flag.name(), model.name,
                    model.for_tables ? "tables" : "images");
  }
}

std::string settings_text(const Flags& flags, const Plan& plan, const Module& network, const Trace& trace) {
  const Flags settled = in_force(flags, plan);
  Json settings;
  for (const Flag& flag : kFlags) {
    if (flag.effect != Effect::none && suits(flag, plan.problem.is_table()))
      settings[setting_of(flag)] = value_of(settled, flag);
  }
  if (plan.problem.is_table()) {
    settings["target"] = flags.target;  // Never null: NumPy's arrays need none.
  } else {
    settings["image_size"] = {plan.problem.height, plan.problem.width};
  }
  if (flags.hidden.empty()) settings.erase("hidden");
  settings["decay_of_norms_and_biases"] = plan.optimizer.decays_vectors;

  // The network's own code sets these two.
  settings.update({{"dropout_rates", Json::array()}, {"frozen", Json::array()}});
  for (const float rate : dropout_rates(trace)) settings["dropout_rates"].push_back(as_typed(rate));
  for (const Parameter* parameter : network.parameters()) {
    if (!parameter->spec.trained) settings["frozen"].push_back(parameter->name);
  }
  return settings.dump(-1, ' ', false, Json::error_handler_t::replace);  // Paths need not be UTF-8.
}

// A setting that an earlier release did not record cannot be compared.
std::vector<SettingChange> changes_between(const std::string& before, const std::string& now) {
  const Json earlier = Json::parse(before);
  const Json settings = Json::parse(now);
  std::vector<SettingChange> changes;
  for (const auto& [name, value] : settings.items()) {
    if (effect_of(name) != Effect::source && earlier.contains(name) && earlier.at(name) != value)
      changes.push_back({name, earlier.at(name).dump(), value.dump(), effect_of(name)});
  }
  return changes;
}

bool asks_for(const Flags& given, const std::string& setting) {
  return std::ranges::any_of(kFlags,
                             [&](const Flag& flag) { return setting_of(flag) == setting && is_given(given, flag); });
}

}  // namespace ringlet
