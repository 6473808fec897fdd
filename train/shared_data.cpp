#include "train/shared_data.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "engine/errors.h"
#include "io/data/fingerprint.h"
#include "io/data/load.h"
#include "train/text.h"

namespace ringlet {
namespace {

void require_fitting_flags(const Flags& flags, const Model& model) {
  const auto refuse = [&](bool given, std::string_view flag) {
    if (given)
      throw bad_input("{} is not for --model {}, which takes {}", flag, model.name,
                      model.for_tables ? "tables" : "images");
  };
  if (model.for_tables) {
    refuse(flags.image_size.has_value(), "--image-size");
    refuse(flags.random_crop < 1, "--random-crop");
    refuse(flags.random_flip, "--random-flip");
    refuse(flags.background.has_value(), "--background");
    refuse(flags.pixel_max.has_value(), "--pixel-max");
  } else {
    refuse(!flags.target.empty(), "--target");
    refuse(flags.log_target, "--log-target");
    refuse(!flags.ignore.empty(), "--ignore");
    refuse(!flags.keep.empty(), "--keep");
    refuse(!flags.decimal.empty(), "--decimal");
  }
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
    std::string mine;
    for (const int64_t row : broken_rows(data, round, group.rank(), group.size())) mine += fmt::format("{} ", row);
    for (const std::string& message : group.gather_messages(mine)) {
      std::istringstream numbers(message);
      for (int64_t row = 0; numbers >> row;) broken.insert(row);
    }
  }
  return broken;
}

void skip_broken_images(Group& group, Data& data) {
  constexpr int64_t kNamed = 5;
  int64_t count = 0;
  std::string names;
  for (Split* split : {&data.train, &data.validation, &data.test}) {
    const std::set<int64_t> broken = find_broken_rows(group, data, *split);
    for (const int64_t row : broken) {
      if (++count <= kNamed) names += (count > 1 ? ", " : "") + split->dataset->where(row);
    }
    std::erase_if(split->rows, [&](int64_t row) { return broken.contains(row); });
  }
  if (count == 0) return;
  if (data.train.empty()) throw bad_input("{}: none of the training images can be read", data.location);
  data.skipped = count;
  data.warnings.push_back(
      fmt::format("skipped {}: {}{}", counted(count, "broken image"), names, count > kNamed ? ", ..." : ""));
}

}  // namespace

Data load_shared_data(Group& group, const Flags& flags, const Model& model) {
  require_fitting_flags(flags, model);
  Data data;
  std::string mine;
  group.together([&] {
    data = load_data(flags.data, {.val_split = flags.val_split,
                                  .seed = flags.seed,
                                  .classes = flags.classes,
                                  .image_side = flags.image_size.value_or(model.image_size),
                                  .image_feature = flags.image_feature,
                                  .label_feature = flags.label_feature,
                                  .pixels = {flags.background, flags.pixel_max},
                                  .skip_bad_images = flags.skip_bad_images,
                                  .table = model.for_tables,
                                  .target = flags.target,
                                  .log_target = flags.log_target,
                                  .ignore = flags.ignore,
                                  .keep = flags.keep,
                                  .decimal = flags.decimal});
    if (group.size() > 1) mine = fingerprint(data);
  });
  require_same_data(group, mine);
  if (flags.skip_bad_images) skip_broken_images(group, data);
  return data;
}

}  // namespace ringlet
