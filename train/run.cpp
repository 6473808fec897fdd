#include "train/run.h"

#include "train/shared_data.h"

namespace ringlet {

Run::Run(const std::shared_ptr<Group>& ranks, const Model& model, Flags given)
    : group(ranks), flags(std::move(given)), placement(place(*group, device_choice(flags), flags.threads)) {
  flags.precision = precision_for(flags, model, placement);
  data = load_shared_data(*group, flags, model);
  flags.val_split = data.val_split;
  plan = make_plan(flags, model, data, placement, group->size());

  group->on_root([&] {
    folder = std::make_unique<RunFolder>(flags);
    resumption = examine(*folder, flags, plan, data);
  });
  if (const std::string state = group->broadcast(resumption.state ? to_text(*resumption.state) : ""); !state.empty()) {
    plan =
        make_plan(flags, model, data, placement, group->size(), resumption.state.emplace(state_from(state)).position);
  }
  group->on_root([&] { finished_at = finished_steps(*folder, plan).value_or(0); });
  finished_at = group->gather(finished_at).front();
}

}  // namespace ringlet
