#include "train/run.h"

#include "io/data/cache.h"
#include "io/data/fingerprint.h"
#include "train/devices.h"
#include "train/settings.h"
#include "train/shared_data.h"

namespace ringlet {
namespace {

constexpr int64_t kJobCacheMib = 1024;
constexpr int64_t kLeastCacheMib = 128;

// The test split has no say in the weights, so mending it does not make another run.
std::string training_fingerprint(Data data) {
  data.test = {};
  return fingerprint(data);
}

}  // namespace

Run::Run(const std::shared_ptr<Group>& ranks, const Model& model, Flags given)
    : group(ranks), flags(std::move(given)), placement(place(*group, device_choice(flags.device), flags.threads)) {
  flags.precision = precision_for(flags, model, placement);
  data = load_shared_data(*group, flags, model);
  flags.val_split = data.val_split;
  plan = make_plan(flags, model, data, placement, group->size());

  group->on_root([&] {
    identity = {settings_text(flags, plan), training_fingerprint(data)};
    folder = std::make_unique<RunFolder>(flags);
    resumption = find_resumption(*folder, identity, plan);
  });
  if (const std::string text = group->broadcast(resumption.state ? to_text(*resumption.state) : ""); !text.empty()) {
    const RunState& state = resumption.state.emplace(state_from(text));
    plan = make_plan(flags, model, data, placement, group->size(), state.position);
    // With no step left to take, the weights owe nothing to these flags.
    identity.settings = plan.steps == state.position.step ? state.identity.settings : settings_text(flags, plan);
  }
  group->on_root([&] { finished_at = finished_steps(*folder, plan).value_or(0); });
  finished_at = group->gather(finished_at).front();
  cache_samples(data, flags.cache_mb.value_or(std::max(kJobCacheMib / group->size(), kLeastCacheMib)) << 20);
}

}  // namespace ringlet
