#include "train/step/evaluator.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/profiler_range.h"

namespace ringlet {
namespace {

Prediction prediction_from(int64_t row, std::span<const float> outputs, bool regression) {
  if (regression) return {.row = row, .value = outputs.front()};
  const auto largest = std::ranges::max_element(outputs);
  float sum = 0;
  for (const float logit : outputs) sum += std::exp(logit - *largest);
  return {row, static_cast<int32_t>(largest - outputs.begin()), 1 / sum};
}

std::vector<Prediction> gather_predictions(Group& group, const std::vector<Prediction>& mine) {
  std::vector<Prediction> all;
  for (const std::string& bytes :
       group.gather_messages({reinterpret_cast<const char*>(mine.data()), std::span(mine).size_bytes()})) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(Prediction))
      std::memcpy(&all.emplace_back(), &bytes[at], sizeof(Prediction));
  }
  std::ranges::sort(all, {}, &Prediction::row);
  return all;
}

}  // namespace

// Its batches are no larger than one pass of training, so what fits the one fits the other.
Evaluator::Evaluator(const Context& training, const Data& data, const Split& split, const Plan& plan, Group& group,
                     const Placement& placement)
    : group_(group),
      data_(data),
      cx_(training.for_inference()),
      feeder_(cx_, data, split, plan.problem, {.batch_size = ceil_div(plan.epochs.batch_size, plan.passes)}, group,
              placement) {}

Score Evaluator::score(Module& network, std::vector<Prediction>* predictions) {
  const ProfilerRange range("evaluate");
  std::vector<Prediction> mine;
  for (int64_t step = 1; step <= feeder_.steps_per_epoch(); ++step) {
    group_.note_progress();
    const auto [state, rows] = feeder_.next();
    cx_.begin_step(state);
    const Tensor outputs = network(cx_, feeder_.inputs());
    feeder_.loss(outputs);
    if (predictions == nullptr) continue;
    const std::vector<float> values = outputs.download();
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      mine.push_back(prediction_from(rows[i], std::span(values).subspan(i * outputs.size(1), outputs.size(1)),
                                     data_.classes == 0));
    }
  }
  if (predictions != nullptr) *predictions = gather_predictions(group_, mine);
  return collect_score(cx_, group_, data_);
}

}  // namespace ringlet
