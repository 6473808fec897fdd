#include "app/inference/scored_rows.h"

#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/data/fingerprint.h"
#include "io/data/splits.h"
#include "train/run/checkpoint/saved_run.h"

namespace ringlet {
namespace {

// How a run divided its data, and how to tell that some other division is the same.
struct Division {
  double val_split = 0;
  uint64_t seed = 0;
  bool has_its_rows = false;  // As far as can be told before dividing, and in whatever order.
  std::function<bool(const Data&)> is_same;
};

Division division_of(const SeenRows& seen, const Data& data) {
  return {seen.val_split, seen.seed, sum_of(row_checksums(data, data.train)) == seen.drawn_from,
          [&seen](const Data& drawn) { return sum_of(row_checksums(drawn, drawn.train)) == seen.trained_on; }};
}

// A model of 0.1.0 says nothing of its rows, but its run has the settings and a fingerprint that starts with the
// counts.
Division division_of_version_1(const std::filesystem::path& model_file, const Data& data) {
  std::optional<SavedWeights> run;
  try {
    run = read_saved_weights(model_file);
  } catch (const std::exception&) {
    return {};  // The summary beside it is somebody else's.
  }
  if (!run) return {};
  const nlohmann::json settings = nlohmann::json::parse(run->identity.settings);
  const double val_split = settings.at("val_split");
  char* rest = nullptr;
  int64_t rows = std::strtoll(run->identity.data.c_str(), &rest, 10);
  if (val_split > 0 && *rest == '/') rows += std::strtoll(rest + 1, nullptr, 10);
  return {val_split, settings.at("seed"), rows == data.train.size(),
          [own = run->identity.data](const Data& drawn) { return sampled_fingerprint(drawn) == own; }};
}

// Returns whether the data is the run's own, and then divides it as the run did.
bool divide_again(Data& data, const SplitRequest& request, const ModelDescription& model,
                  const std::filesystem::path& model_file) {
  const Division run = model.seen_rows ? division_of(*model.seen_rows, data) : division_of_version_1(model_file, data);
  if (run.has_its_rows) {
    Data drawn = data;
    hold_out(drawn, {.purpose = Purpose::evaluation,
                     .val_split = request.val_split.value_or(data.validation.empty() ? run.val_split : 0),
                     .seed = request.seed.value_or(run.seed)});
    if (run.is_same(drawn)) {
      data = std::move(drawn);
      return true;
    }
  }

  const bool has_flags = request.val_split || request.seed;
  if (run.has_its_rows && model.seen_rows && data.validation.empty()) {
    throw bad_input(
        "{}: has the model's training rows, but those that were held out are found only in the order that the run had, "
        "with its --val-split {} and --seed {}; --split train --val-split 0 scores all the rows",
        data.location, run.val_split, run.seed);
  }
  if (has_flags || (request.split == "validation" && data.validation.empty())) {
    throw bad_input("{}: cannot find the rows that were held out: {}", data.location,
                    run.is_same ? "it is not the data that the model was trained on"
                                : "a model of Ringlet 0.1.0 knows them only in its run folder");
  }
  return false;
}

void require_unseen_rows(const Data& data, const Split& split, const ModelDescription& model) {
  if (!model.seen_rows) return;
  if (const double share = model.seen_rows->share_among(row_checksums(data, split)); share > 0) {
    throw bad_input(
        "{}: the model was trained on about {:.0f}% of these rows, so their score would be too good; name rows that it "
        "has not seen, or name their file alone with --split train",
        data.location, 100 * share);
  }
}

}  // namespace

ScoredRows choose_rows(Data data, const SplitRequest& request, const ModelDescription& model,
                       const std::filesystem::path& model_file) {
  if (request.split == "train" && request.val_split == 0 && !data.train.empty())
    return {"train", &Data::train, data.train.rows};
  const bool had_validation = !data.validation.empty();
  const bool wants_test = request.split == "test" || (request.split.empty() && !data.test.empty());
  const bool is_own =
      (!wants_test || request.val_split || request.seed) && divide_again(data, request, model, model_file);

  const std::string name = !request.split.empty()     ? request.split
                           : wants_test               ? "test"
                           : !data.validation.empty() ? "validation"
                                                      : "all";
  Split Data::* const split = name == "test" ? &Data::test : name == "validation" ? &Data::validation : &Data::train;
  if ((data.*split).empty()) throw bad_input("--split {0}: {1} has no labelled {0} rows", name, data.location);
  if (name == "all" && is_own) {
    throw bad_input("{}: the model was trained on all of these rows; name other data, or give --split train",
                    data.location);
  }

  const bool is_drawn = name == "validation" && !had_validation;
  if (name != "train" && !is_drawn) require_unseen_rows(data, data.*split, model);
  if (name == "all" && !model.seen_rows)
    fmt::print(stderr, "Warning: a model of Ringlet 0.1.0 cannot tell whether it was trained on some of these rows\n");
  return {name, is_drawn ? &Data::train : split, (data.*split).rows};
}

}  // namespace ringlet
