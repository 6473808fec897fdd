#include "train/run/setup.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/data/cache.h"
#include "io/model/file.h"
#include "train/plan/devices.h"
#include "train/plan/settings.h"
#include "train/run/fine_tuning.h"
#include "train/run/network.h"
#include "train/run/shared_data.h"
#include "train/run/unseen.h"

namespace ringlet {
namespace {

constexpr int64_t kJobCacheMib = 1024;
constexpr int64_t kLeastCacheMib = 128;

// The metadata of the weights from --init. A run that goes on has its own model's instead, which kept what matters.
Metadata init_metadata(const Flags& flags, const SavedRun& saved) {
  if (flags.init.empty()) return {};
  if (const std::optional<SavedWeights>& earlier = saved.weights()) return to_metadata(earlier->model);
  return SafetensorsReader(flags.init).metadata();
}

// Rank 0 looks at the folders, and tells all ranks what follows. Returns the description of --init, if it has one.
std::optional<ModelDescription> share_saved_run(RunSetup& run, SavedRun& saved) {
  using Json = nlohmann::json;
  std::string message;
  run.group->on_root([&] {
    run.folder = std::make_unique<RunFolder>(run.flags);
    saved = find_saved_run(*run.folder);
    if (saved.checkpoint) require_same_init(*saved.checkpoint, run.flags.init);
    if (saved.model) require_same_init(*saved.model, run.flags.init);
    if (const std::optional<SavedWeights>& earlier = saved.weights(); earlier && run.flags.keep.empty())
      run.flags.keep = columns_to_keep(*earlier);
    Json::to_cbor({{"state", saved.state ? to_text(*saved.state) : ""},
                   {"keep", run.flags.keep},
                   {"metadata", init_metadata(run.flags, saved)}},
                  message);
  });
  const Json shared = Json::from_cbor(run.group->broadcast(message));
  if (const std::string state = shared.at("state"); !state.empty()) run.start = state_from(state);
  shared.at("keep").get_to(run.flags.keep);
  const Metadata metadata = shared.at("metadata");
  return has_description(metadata) ? std::optional(description_from(metadata, run.flags.init)) : std::nullopt;
}

// Whether an earlier start scored these very splits. A retry is then not held up by a check that it has passed.
bool has_scored(const SavedRun& saved, const Fingerprint& rows) {
  const std::optional<SavedWeights>& earlier = saved.weights();
  return earlier && (earlier->identity.is_version_1() || earlier->identity.test == rows.test) &&
         !nlohmann::json::parse(earlier->identity.settings).at("eval_every").is_null();
}

}  // namespace

RunSetup::RunSetup(const std::shared_ptr<Group>& ranks, const Model& model, const Flags& given)
    : group(ranks), flags(given), placement(place(*group, flags.device, flags.threads)) {
  flags.precision = precision_for(flags, model, placement);
  group->together([&] { flags.init = weights_named(flags.init); });
  SavedRun saved;
  const std::optional<ModelDescription> init = share_saved_run(*this, saved);
  SharedData shared = load_shared_data(*group, flags, model, init);
  data = std::move(shared.data);
  flags.val_split = data.val_split;

  // A run of 0.1.0 goes on with the recipe that it had.
  const bool is_new = group->gather(saved.weights() ? 0 : 1).front() == 1;
  const bool is_version_1 =
      group->gather(saved.weights() && saved.weights()->identity.is_version_1() ? 1 : 0).front() == 1;
  plan = make_plan(flags, model, data, placement, group->size(), start ? start->position : Position{},
                   !flags.init.empty() && !is_version_1);

  group->together([&] {
    require_use_of_hidden(model, plan.problem);
    plan.problem.normalization = normalization_for(flags, model, plan.problem, init);
    replica = std::make_unique<Replica>(model, flags, plan.problem, placement, group->size());
    if (plan.passes > 1) require_divisible_batch(*replica->network);
    if (is_new && !flags.init.empty())
      init_note = load_init(flags, model, plan.problem, data.class_names, init, *replica->network);
  });

  group->on_root([&] {
    Module& network = *replica->network;
    trace = trace_of(replica->cx, network, plan.problem);
    if (flags.dropout > 0 && dropout_rates(trace).empty())
      throw bad_input("--dropout is not for --model {}, which has no dropout", model.name);

    SeenRows seen = rows_to_be_seen(data, flags, shared.rows);
    const SeenRows* seen_by_init = init && init->seen_rows ? &*init->seen_rows : nullptr;
    if (!flags.no_eval && !has_scored(saved, shared.fingerprint))
      require_unseen(data, flags, shared.rows, seen, seen_by_init);
    if (seen_by_init != nullptr) seen.inherit(*seen_by_init);
    description = {flags.model, plan.problem, {data.height, data.width}, data.class_names,
                   data.table,  data.pixels,  op_lines(trace),           std::move(seen)};

    RunIdentity identity{settings_text(flags, plan, network, trace), shared.fingerprint.training,
                         shared.fingerprint.test};
    if (const std::optional<SavedWeights>& earlier = saved.weights()) identity.init = earlier->identity.init;
    if (is_new && !flags.init.empty()) identity.init = init_checksum(flags.init);
    resume = decide_resume(saved, {given, plan, data, network, description, identity});
  });
  finished = group->gather(resume.finished ? 1 : 0).front() == 1;
  cache_samples(data, flags.cache_mb.value_or(std::max(kJobCacheMib / group->size(), kLeastCacheMib)) << 20);
}

}  // namespace ringlet
