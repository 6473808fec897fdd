#include "train/run/checkpoint/resume.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/errors.h"
#include "io/data/fingerprint.h"
#include "io/model/file.h"
#include "train/plan/settings.h"
#include "train/run/checkpoint/file.h"
#include "train/run/network.h"

namespace ringlet {
namespace {

constexpr const char* kOtherFolder = "name another folder";

Error another_run(const SavedWeights& earlier, const SettingChange& change) {
  return bad_input("{} is of another run: its {} is {}, not {}; {}, or give the same flags", earlier.title, change.name,
                   change.before, change.now, kOtherFolder);
}

bool have_same_columns(const TableEncoding& a, const TableEncoding& b) {
  const auto fitted = [](const TableEncoding::Column& column) {
    return std::tie(column.name, column.mean, column.deviation, column.levels);
  };
  return fitted(a.target) == fitted(b.target) && std::ranges::equal(a.columns, b.columns, {}, fitted, fitted);
}

void require_same_data(const SavedWeights& earlier, const RequestedRun& requested) {
  const std::string& before = earlier.identity.data;
  const std::string now =
      earlier.identity.is_version_1() ? sampled_fingerprint(requested.data) : requested.identity.data;
  if (before != now) {
    throw bad_input("{} is of other data, or of another --val-split: it had {}, and this run has {}; {}", earlier.title,
                    before, now, kOtherFolder);
  }
  if (earlier.model.table && requested.data.table && !have_same_columns(*earlier.model.table, *requested.data.table)) {
    throw bad_input("{} is of other data: its columns have other names, units or levels; {}", earlier.title,
                    kOtherFolder);
  }
}

void require_same_run(const SavedWeights& earlier, const RequestedRun& requested) {
  for (const SettingChange& change : changes_between(earlier.identity.settings, requested.identity.settings)) {
    if (change.effect == Effect::fixed) throw another_run(earlier, change);
  }
  require_same_data(earlier, requested);
  if (earlier.model.problem.normalization != requested.plan.problem.normalization)
    throw bad_input("{} is of another --normalize; {}, or give the same flags", earlier.title, kOtherFolder);
  require_same_ops(earlier.title, earlier.model.network, requested.model.network, kOtherFolder);
  require_fit(SafetensorsReader(earlier.file), earlier.file.string(), requested.network);  // Version 1 lists no ops.
}

// With no step left to take, the command must describe the weights as they are.
void require_nothing_to_apply(const SavedWeights& earlier, const RequestedRun& requested) {
  if (requested.plan.overshot || requested.plan.steps < earlier.steps) {
    throw bad_input("{} is of step {}, past the end that --epochs, --max-steps or the recipe sets; {}", earlier.title,
                    earlier.steps, kOtherFolder);
  }
  const std::vector<SettingChange> changes = changes_between(earlier.identity.settings, requested.identity.settings);
  // A stopped run may be ended where it is, though a default warm-up follows the length.
  const bool cut_short = std::ranges::count(changes, Effect::length, &SettingChange::effect) > 0;
  for (const SettingChange& change : changes) {
    if (change.effect == Effect::length) continue;
    if (change.effect == Effect::routine && !asks_for(requested.given, change.name)) continue;
    if (cut_short && change.name == "warmup_steps" && !requested.given.warmup_steps) continue;
    throw bad_input("{} has taken all {} steps with {} {}, so {} would have no effect; {}, or ask for more steps",
                    earlier.title, earlier.steps, change.name, change.before, change.now, kOtherFolder);
  }
}

// A run that ran out of patience goes on only with more of it.
bool has_ended(const SavedWeights& model, const RequestedRun& requested) {
  const std::vector<SettingChange> changes = changes_between(model.identity.settings, requested.identity.settings);
  const bool is_as_patient = std::ranges::count(changes, "patience", &SettingChange::name) == 0;
  return model.finished && (model.steps >= requested.plan.steps || (model.out_of_patience && is_as_patient));
}

// Returns the changes in words.
std::string apply_changes(const TrainingState& state, const SavedWeights& checkpoint, const RequestedRun& requested) {
  std::vector<std::string> words;
  for (const SettingChange& change : changes_between(checkpoint.identity.settings, requested.identity.settings)) {
    if (change.name == "momentum" && state.moments != moment_names(requested.plan.optimizer))
      throw another_run(checkpoint, change);
    words.push_back(fmt::format("{} {} to {}", change.name, change.before, change.now));
  }
  return fmt::format("{}", fmt::join(words, ", "));
}

}  // namespace

ResumeDecision decide_resume(const SavedRun& saved, const RequestedRun& requested) {
  ResumeDecision resume{requested.identity};
  const auto& [state, damage, checkpoint, model] = saved;
  if (checkpoint) require_same_run(*checkpoint, requested);
  if (model) require_same_run(*model, requested);

  if (model && has_ended(*model, requested)) {
    require_nothing_to_apply(*model, requested);
    if (!model->identity.is_version_1() && model->identity.test != requested.identity.test) {
      throw bad_input("{} was scored on other data: it had {}, and this run has {}; `ringlet eval` scores it on those",
                      model->title, model->identity.test, requested.identity.test);
    }
    resume.finished = true;
    resume.steps = model->steps;
    return resume;
  }
  if (model && !checkpoint) {
    throw bad_input("{} has no checkpoint to go on from; {}, and start from that model with --init", model->title,
                    kOtherFolder);
  }
  if (!checkpoint || !state) return resume;

  resume.identity.changes = checkpoint->identity.changes;
  if (requested.plan.steps == checkpoint->steps) {
    require_nothing_to_apply(*checkpoint, requested);
    resume.identity.settings = checkpoint->identity.settings;
  } else if (resume.changes = apply_changes(*state, *checkpoint, requested); !resume.changes.empty()) {
    resume.identity.changes.push_back(fmt::format("after step {}: {}", checkpoint->steps, resume.changes));
  }
  for (const std::string& warning : damage) resume.warnings.push_back(warning + "; using an earlier checkpoint");
  if (model && model->finished && model->steps > checkpoint->steps)
    resume.warnings.push_back(fmt::format("step {} has no checkpoint, so it is reached again", model->steps));
  return resume;
}

}  // namespace ringlet
