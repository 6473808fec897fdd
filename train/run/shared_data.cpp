#include "train/run/shared_data.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/formats/load.h"
#include "train/plan/settings.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

// Weights mean something only with the columns that they were trained on.
void require_flags_of(const ModelDescription& init, const TableEncoding& table, const Flags& flags) {
  const auto is_input = [&](const std::string& name) {
    return std::ranges::any_of(table.columns, [&](const auto& one) { return name_key(one.name) == name_key(name); });
  };
  const auto require = [&](bool agrees, std::string_view flag) {
    if (agrees) return;
    std::vector<std::string> inputs(table.columns.size());
    std::ranges::transform(table.columns, inputs.begin(), &TableEncoding::Column::name);
    throw bad_input("{} must be as it was for --init {}, which predicts {}{} from {}", flag, flags.init,
                    table.log_target ? "the logarithm of " : "", in_quotes(table.target.name), in_quotes(inputs));
  };
  require(name_key(flags.target) == name_key(table.target.name), "--target");
  require(flags.log_target == table.log_target, "--log-target");
  require(flags.classes.value_or(init.problem.classes) == init.problem.classes, "--classes");
  require(std::ranges::none_of(flags.ignore, is_input), "--ignore");
  require(std::ranges::all_of(flags.keep, is_input), "--keep");
}

Data load_for_training(const Flags& flags, const Model& model, const std::optional<ModelDescription>& init) {
  DataOptions options{.val_split = flags.val_split,
                      .seed = flags.seed,
                      .classes = flags.classes,
                      .image_side = flags.image_size.value_or(model.image_size),
                      .image_feature = flags.image_feature,
                      .label_feature = flags.label_feature,
                      .skip_bad_images = flags.skip_bad_images,
                      .table = model.for_tables,
                      .target = flags.target,
                      .log_target = flags.log_target,
                      .ignore = flags.ignore,
                      .keep = flags.keep,
                      .decimal = flags.decimal};
  options.pixels = {flags.background, flags.pixel_max};
  if (!model.for_tables || !init || !init->table) return load_data(flags.data, options);

  require_flags_of(*init, *init->table, flags);
  options.model = &*init;
  options.ignore.clear();
  Data data = load_data(flags.data, options);
  data.notes.emplace_back("the columns and their encoding are those of --init; any other column is left out");
  const auto unknown = std::ranges::count_if(
      data.train.rows, [&](int64_t row) { return !data.train.dataset->unknown_levels(row).empty(); });
  if (unknown > 0)
    data.notes.push_back("levels that it does not know are taken as empty, in " + counted(unknown, "training row"));
  return data;
}

// Ranks with different copies of the data would take different numbers of steps, and wait for each other for ever.
void require_same_data(Group& group, const std::string& mine) {
  const std::vector<std::string> seen = group.gather_messages(mine);
  const auto odd = std::ranges::find_if(seen, [&](const std::string& other) { return other != seen.front(); });
  if (odd == seen.end()) return;
  throw bad_input("the ranks see different data: rank 0 has {}, but rank {} has {}", seen.front(), odd - seen.begin(),
                  *odd);
}

// Every image is tried once before training, by one rank each, so that all know which rows there are. Ranks report
// every so often, which tells a long search from a stuck rank.
std::set<int64_t> find_broken_rows(Group& group, const Data& data, const Split& split) {
  const int64_t rows_a_round = int64_t{256} * group.size();
  std::set<int64_t> broken;
  Split round;
  round.dataset = split.dataset;
  for (int64_t first = 0; first < split.size(); first += rows_a_round) {
    round.rows.assign(split.rows.begin() + first, split.rows.begin() + std::min(first + rows_a_round, split.size()));
    const std::string mine = absl::StrJoin(broken_rows(data, round, group.rank(), group.size()), " ");
    for (const std::string& theirs : group.gather_messages(mine)) {
      for (const auto row : absl::StrSplit(theirs, ' ', absl::SkipEmpty())) broken.insert(std::stoll(std::string(row)));
    }
  }
  return broken;
}

void skip_broken_images(Group& group, Data& data) {
  constexpr int64_t kNamed = 5;
  std::vector<std::string> names;
  for (Split* split : {&data.train, &data.validation, &data.test}) {
    const std::set<int64_t> broken = find_broken_rows(group, data, *split);
    for (const int64_t row : broken) names.push_back(split->dataset->where(row));
    std::erase_if(split->rows, [&](int64_t row) { return broken.contains(row); });
  }
  if (names.empty()) return;
  if (data.train.empty()) throw bad_input("{}: none of the training images can be read", data.location);
  data.skipped = std::ssize(names);
  data.warnings.push_back(
      fmt::format("skipped {}: {}", counted(data.skipped, "broken image"), first_few(names, kNamed)));
}

}  // namespace

SharedData load_shared_data(Group& group, const Flags& flags, const Model& model,
                            const std::optional<ModelDescription>& init) {
  require_fitting_flags(flags, model);
  SharedData shared;
  Data& data = shared.data;
  group.together([&] {
    data = load_for_training(flags, model, init);
    shared.rows = data_checksums(data);
    shared.fingerprint = fingerprint(data, shared.rows);
  });
  require_same_data(group, shared.fingerprint.training + ", and " + shared.fingerprint.test);
  if (flags.skip_bad_images) skip_broken_images(group, data);
  if (data.skipped > 0) shared.fingerprint.training += ", less the broken ones";
  return shared;
}

}  // namespace ringlet
