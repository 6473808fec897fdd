#include <algorithm>
#include <cmath>

#include "kernels/cuda/launch.h"
#include "kernels/loss.h"
#include "labs/check.h"
#include "labs/device_copy.h"

namespace ringlet::lab {
namespace {

constexpr double kTolerance = 1e-4;

struct Problem {
  int64_t rows;
  int64_t classes;
  float offset = 0;          // Added to every logit.
  bool has_padding = false;  // Every third row has no label.
};

// A batch, on the host and on the device.
class Trial {
 public:
  explicit Trial(const Problem& problem)
      : logits_(make_logits(problem)),
        labels_(make_labels(problem)),
        state_{.samples = problem.rows + 3},  // As if other ranks had the rest.
        device_logits_(logits_.view()),
        device_labels_(View{labels_.data(), DType::i32, problem.rows, 1, 1}),
        device_state_(&state_) {
    fmt::print("{} rows of {} classes, with logits near {}\n", problem.rows, problem.classes, problem.offset);
  }

  void check_loss() {
    double expected = 0;
    for (int64_t row = 0; row < std::ssize(labels_); ++row) {
      if (labels_[row] != kNoLabel) expected -= std::log(probabilities(row)[labels_[row]]);
    }
    require_equal("the sum of the rows' losses", forward().loss, expected, kTolerance);
  }

  void check_accuracy() {
    int64_t expected = 0;
    for (int64_t row = 0; row < std::ssize(labels_); ++row) {
      const std::vector<double> p = probabilities(row);
      expected += std::ranges::max_element(p) - p.begin() == labels_[row] ? 1 : 0;
    }
    require_equal("the rows whose argmax is the label", forward().correct, expected);
  }

  void check_gradient() {
    constexpr float kScale = 3;
    Array dloss = Array::of({kScale * state_.samples});
    Array dlogits = Array::unwritten(logits_.shape());
    const DeviceCopy device_dloss(dloss.view());
    const DeviceCopy device_dlogits(dlogits.view());
    cuda::loss_kernels({})->cross_entropy_backward(batch(), device_dloss.view(), overwrite(device_dlogits.view()));
    device_dlogits.copy_back();

    Array expected = Array::zeros(logits_.shape());
    for (int64_t row = 0; row < std::ssize(labels_); ++row) {
      if (labels_[row] == kNoLabel) continue;
      std::ranges::transform(probabilities(row), expected.view().row(row), [](double p) { return kScale * p; });
      expected.view().row(row)[labels_[row]] -= kScale;
    }
    dlogits.require_equal("dlogits", expected, kTolerance);
  }

  void time_gradient() {
    Array dloss = Array::of({1});
    const DeviceCopy device_dloss(dloss.view());
    const DeviceCopy dlogits(logits_.view());
    print_time([&] {
      cuda::loss_kernels({})->cross_entropy_backward(batch(), device_dloss.view(), overwrite(dlogits.view()));
    });
  }

 private:
  static Array make_logits(const Problem& problem) {
    Array logits = Array::random({problem.rows, problem.classes}, 1);
    for (int64_t i = 0; i < logits.size(); ++i) logits[i] += problem.offset;
    return logits;
  }

  // Odd rows are labelled with the first of their largest logits, of which most rows have several.
  std::vector<int32_t> make_labels(const Problem& problem) {
    std::vector<int32_t> labels(problem.rows);
    for (int64_t row = 0; row < problem.rows; ++row) {
      const float* logits = logits_.view().row(row);
      labels[row] = row % 2 == 1 ? std::max_element(logits, logits + problem.classes) - logits
                                 : (problem.classes - 1 + 7 * row) % problem.classes;
      if (problem.has_padding && row % 3 == 0) labels[row] = kNoLabel;
    }
    return labels;
  }

  std::vector<double> probabilities(int64_t row) {
    const float* logits = logits_.view().row(row);
    std::vector<double> p(logits_.shape().back());
    double sum = 0;
    for (size_t j = 0; j < p.size(); ++j) sum += p[j] = std::exp(double{logits[j]} - logits[0]);
    for (double& value : p) value /= sum;
    return p;
  }

  CrossEntropy batch() const {
    return {device_logits_.view(), device_labels_.view(), device_state_.view().row<StepState>()};
  }

  Metrics forward() {
    Array loss = Array::unwritten({1});
    Array workspace = Array::unwritten({cuda::loss_kernels({})->workspace_bytes(logits_.view()) / size_of(DType::f32)});
    Metrics metrics;
    unsigned counter = 0;
    const DeviceCopy device_loss(loss.view());
    const DeviceCopy device_workspace(workspace.view());
    const DeviceCopy device_metrics(&metrics);
    const DeviceCopy device_counter(&counter);
    cuda::loss_kernels({.counters = device_counter.view().row<unsigned>()})
        ->cross_entropy_forward(batch(), device_loss.view(), device_metrics.view().row<Metrics>(),
                                device_workspace.view().data);
    device_metrics.copy_back();
    return metrics;
  }

  Array logits_;
  std::vector<int32_t> labels_;
  StepState state_;
  DeviceCopy device_logits_;
  DeviceCopy device_labels_;
  DeviceCopy device_state_;
};

void check_both_passes(const std::vector<Problem>& problems) {
  for (const Problem& problem : problems) {
    Trial trial(problem);
    trial.check_loss();
    trial.check_gradient();
  }
}

void check_measured_batch() { check_both_passes({{16, 1024}}); }

}  // namespace

Checks checks() {
  return {{"loss", [] { Trial({64, 16}).check_loss(); }},
          {"accuracy",
           [] {
             for (const int64_t classes : {64, 10, 301}) Trial({64, classes}).check_accuracy();
           }},
          {"gradient", [] { Trial({64, 16}).check_gradient(); }},
          {"large_logits", [] { check_both_passes({{64, 16, 1000}, {64, 16, -1000}}); }},
          {"awkward_sizes", [] { check_both_passes({{1, 10}, {70, 3}, {5, 1}, {133, 10}, {19, 110}, {9, 301}}); }},
          {"unlabelled_rows", [] { check_both_passes({{.rows = 64, .classes = 16, .has_padding = true}}); }},
          {"coalescing", check_measured_batch},
          {"bank_conflicts", check_measured_batch},
          {"time", [] { Trial({16384, 1000}).time_gradient(); }}};
}

}  // namespace ringlet::lab
