// One channel on several ranks, against the definition on the whole batch in double.
#include <array>
#include <numeric>

#include "kernels/norm_channel.h"
#include "labs/check.h"

namespace ringlet::lab {
namespace {

constexpr double kTolerance = 1e-4;
constexpr int64_t kChannel = 2;  // Of three. The others hold NaN.
constexpr float kEpsilon = 0.01F;
constexpr float kWeight = 1.5F;
constexpr float kBias = -2;

using Values = std::vector<double>;

// They drift upwards, so that different parts of them have different means.
Values values_near(double centre, int count, unsigned seed = 1) {
  const Array noise = Array::random({count + 1}, seed);
  Values values;
  for (int i = 0; i < count; ++i) values.push_back(centre + noise[i] + i / 2.0);
  return values;
}

double mean_of(const Values& x) { return std::accumulate(x.begin(), x.end(), 0.0) / std::max<size_t>(x.size(), 1); }

double squares_of(const Values& x) {
  double sum = 0;
  for (const double value : x) sum += std::pow(value - mean_of(x), 2);
  return sum;
}

Moments moments_of(const Values& x) { return Moments(x.size(), mean_of(x), squares_of(x)); }

void require_moments(const std::string& of, const Moments& got, const Values& x, double tolerance = kTolerance) {
  require_equal(of + ", count", got.count, x.size());
  if (!x.empty()) require_equal(of + ", mean", got.mean, mean_of(x), 1e-6);
  require(std::isfinite(got.mean), "{}, mean: expected a number, got {}", of, got.mean);
  require_equal(of + ", squares", got.squares, squares_of(x), tolerance);
}

void check_from_sums(double centre, int count) {
  const Values x = values_near(centre, count);
  const double shift = x.empty() ? 0 : x.front();
  double sum = 0;
  double squares = 0;
  for (const double value : x) {
    sum += value - shift;
    squares += std::pow(value - shift, 2);
  }
  require_moments(fmt::format("from the sums of {} values", count), Moments::from_sums(count, shift, sum, squares), x);
}

void check_merge(double centre, int first, int second, double tolerance = kTolerance) {
  const Values x = values_near(centre, first + second);
  const Moments both = moments_of({x.begin(), x.begin() + first}) + moments_of({x.begin() + first, x.end()});
  require_moments(fmt::format("{} values near {} + {} more", first, centre, second), both, x, tolerance);
}

// A layer after the ranks have exchanged their moments.
struct Layer {
  Values x;
  Array moments;
  Array running_mean = Array::of({0, 0, 1});
  Array running_variance = Array::of({0, 0, 2});
  Norm norm{.running_mean = running_mean.view(),
            .running_variance = running_variance.view(),
            .epsilon = kEpsilon,
            .momentum = 0.25F,
            .moments = moments.view()};

  explicit Layer(const std::vector<int>& rows)
      : x(values_near(3, std::accumulate(rows.begin(), rows.end(), 0))),
        moments(Array::unwritten({std::ssize(rows) * Norm::kRowsPerRank, kChannel + 1})) {
    auto first = x.begin();
    for (size_t rank = 0; rank < rows.size(); first += rows[rank++]) {
      const Moments own = moments_of({first, first + rows[rank]});
      norm.moment(rank, Norm::kCount)[kChannel] = own.count;
      norm.moment(rank, Norm::kMean)[kChannel] = own.mean;
      norm.moment(rank, Norm::kSquares)[kChannel] = own.squares;
    }
  }

  std::array<float, kFactors> factors(View sums = {}) const {
    std::array<float, kFactors> values{};
    values.fill(NAN);
    find_factors(norm, kChannel, kWeight, kBias, sums, [&](Factor factor, float value) { values[factor] = value; });
    return values;
  }
};

double normalized(const Values& x, size_t i) {
  return (x[i] - mean_of(x)) / std::sqrt(squares_of(x) / x.size() + kEpsilon);
}

void check_ranks() {
  for (const std::vector<int>& rows : {std::vector{12}, {4, 4, 4}, {7, 1, 4}, {0, 5, 0, 7, 0}}) {
    const Layer layer(rows);
    require_moments(fmt::format("of {} ranks", rows.size()), batch_moments(layer.norm, kChannel), layer.x);
  }
}

void check_running_statistics() {
  const Layer layer({3, 2});
  update_running_statistics(layer.norm, kChannel);
  require_equal("the running mean", layer.running_mean[kChannel], 0.75 + 0.25 * mean_of(layer.x), kTolerance);
  require_equal("the running variance", layer.running_variance[kChannel], 1.5 + 0.25 * squares_of(layer.x) / 4,
                kTolerance);
  const Layer single({0, 1});
  update_running_statistics(single.norm, kChannel);
  require_equal("the running mean after one value", single.running_mean[kChannel], 1);
  require_equal("the running variance after one value", single.running_variance[kChannel], 2);
}

void check_forward() {
  for (const float factor : Layer({0, 0}).factors())
    require(std::isfinite(factor), "a factor of {} for no rows", factor);
  const Layer layer({3, 0, 4});
  const auto f = layer.factors();
  for (size_t i = 0; i < layer.x.size(); ++i) {
    const double d = layer.x[i] - f[kMeanFactor];
    require_equal(fmt::format("h[{}]", i), d * f[kInverseFactor], normalized(layer.x, i), kTolerance);
    require_equal(fmt::format("y[{}]", i), d * f[kScaleFactor] + f[kBiasFactor],
                  normalized(layer.x, i) * kWeight + kBias, kTolerance);
  }
}

// The loss is the sum of y dz, and the expected gradients are its finite differences.
void check_backward() {
  constexpr double kStep = 1e-5;
  Layer layer({3, 0, 4});
  Values& x = layer.x;
  const Values dz = values_near(1, x.size(), 2);
  Array sums = Array::zeros({NormGradients::kRows, kChannel + 1});
  for (size_t i = 0; i < x.size(); ++i) {
    sums.view().row(NormGradients::kBias)[kChannel] += dz[i];
    sums.view().row(NormGradients::kWeight)[kChannel] += dz[i] * normalized(x, i);
  }
  const auto loss_with = [&](size_t moved, double step) {
    Values other = x;
    other[moved] += step;
    double loss = 0;
    for (size_t i = 0; i < x.size(); ++i) loss += normalized(other, i) * kWeight * dz[i];
    return loss;
  };
  const auto f = layer.factors(sums.view());
  for (size_t i = 0; i < x.size(); ++i) {
    const double dx = dz[i] * f[kScaleFactor] - (x[i] - f[kMeanFactor]) * f[kSlopeFactor] - f[kOffsetFactor];
    require_equal(fmt::format("dx[{}]", i), dx, (loss_with(i, kStep) - loss_with(i, -kStep)) / (2 * kStep), kTolerance);
  }
}

void check_inference() {
  Layer layer({3, 4});
  layer.norm.moments = {};
  Array sums = Array::fractions({NormGradients::kRows, kChannel + 1}, 1);
  const auto f = layer.factors(sums.view());
  require_equal("the mean", f[kMeanFactor], 1);
  require_equal("the scale", f[kScaleFactor], kWeight / std::sqrt(2 + kEpsilon), kTolerance);
  require_equal("the slope", f[kSlopeFactor], 0);
  require_equal("the offset", f[kOffsetFactor], 0);
}

}  // namespace

Checks checks() {
  return {{"from_sums", [] { check_from_sums(3, 10); }},
          {"merge", [] { check_merge(3, 7, 3); }},
          {"empty_sets",
           [] {
             check_merge(3, 0, 5);
             check_merge(3, 5, 0);
             check_merge(3, 0, 0);
             check_from_sums(0, 0);
           }},
          {"far_from_zero",
           [] {
             check_from_sums(100'000, 10);
             check_merge(100'000, 7, 3, 1e-2);
           }},
          {"ranks", check_ranks},
          {"running_statistics", check_running_statistics},
          {"forward", check_forward},
          {"backward", check_backward},
          {"inference", check_inference}};
}

}  // namespace ringlet::lab
