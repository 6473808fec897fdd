#include <cmath>

#include "kernels/norm.h"
#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

// Of one column, over all ranks.
struct Statistics {
  double count = 0;
  double mean = 0;
  double variance = 0;
  double deviation = 0;

  Statistics(const Norm& norm, int64_t c)
      : mean(at(norm.running_mean, 0, c)), variance(at(norm.running_variance, 0, c)) {
    if (norm.moments) {
      const auto rows = [&](int64_t rank) { return double{norm.moment(rank, Norm::kCount)[c]}; };
      const auto own_mean = [&](int64_t rank) { return double{norm.moment(rank, Norm::kMean)[c]}; };
      const auto squares = [&](int64_t rank) {
        return norm.moment(rank, Norm::kSquares)[c] + rows(rank) * std::pow(own_mean(rank) - mean, 2);
      };
      count = std::max(sum_over(norm.ranks(), rows), 1.0);
      mean = sum_over(norm.ranks(), [&](int64_t rank) { return rows(rank) * own_mean(rank); }) / count;
      variance = sum_over(norm.ranks(), squares) / count;
    }
    deviation = std::sqrt(variance + norm.epsilon);
  }

  double normalized(double x) const { return (x - mean) / deviation; }
};

double dz_at(const Norm& norm, const NormGradients& gradients, int64_t i, int64_t c) {
  const bool is_shut = i >= norm.valid_rows() || (is_relu(norm.act) && at(gradients.y, i, c) <= 0);
  return is_shut ? 0 : at(gradients.dy, i, c);
}

struct ReferenceNorm final : NormKernels {
  int64_t workspace_bytes(View /*x*/) const override { return 0; }

  void measure(const Norm& norm, int rank, void* /*workspace*/) override {
    const int64_t rows = norm.valid_rows();
    define(overwrite(norm.moments), [&](int64_t row, int64_t c) -> double {
      if (row / Norm::kRowsPerRank != rank || rows == 0) return 0;
      const double mean = sum_over(rows, [&](int64_t i) { return at(norm.x, i, c); }) / static_cast<double>(rows);
      if (row % Norm::kRowsPerRank == Norm::kCount) return static_cast<double>(rows);
      if (row % Norm::kRowsPerRank == Norm::kMean) return mean;
      return sum_over(rows, [&](int64_t i) { return std::pow(at(norm.x, i, c) - mean, 2); });
    });
  }

  void normalize(const Norm& norm, View y, void* /*workspace*/) override {
    define(overwrite(y), [&](int64_t i, int64_t c) {
      if (i >= norm.valid_rows()) return 0.0;
      const double z = Statistics(norm, c).normalized(at(norm.x, i, c)) * at(norm.weight, 0, c) + at(norm.bias, 0, c);
      return activate(norm.act, z + (norm.residual ? at(norm.residual, i, c) : 0));
    });
    for (int64_t c = 0; c < y.cols; ++c) {
      const Statistics batch(norm, c);
      if (batch.count < 2) continue;
      const double unbiased = batch.variance * batch.count / (batch.count - 1);
      put(norm.running_mean, 0, c, std::lerp(at(norm.running_mean, 0, c), batch.mean, double{norm.momentum}));
      put(norm.running_variance, 0, c, std::lerp(at(norm.running_variance, 0, c), unbiased, double{norm.momentum}));
    }
  }

  void sum_gradients(const Norm& norm, const NormGradients& gradients, void* /*workspace*/) override {
    define(overwrite(gradients.sums), [&](int64_t row, int64_t c) {
      const Statistics column(norm, c);
      return sum_over(norm.valid_rows(), [&](int64_t i) {
        return dz_at(norm, gradients, i, c) * (row == NormGradients::kBias ? 1 : column.normalized(at(norm.x, i, c)));
      });
    });
    define(gradients.dbias, [&](int64_t, int64_t c) { return at(gradients.sums, NormGradients::kBias, c); });
    define(gradients.dweight, [&](int64_t, int64_t c) { return at(gradients.sums, NormGradients::kWeight, c); });
  }

  void pass_gradients(const Norm& norm, const NormGradients& gradients, void* /*workspace*/) override {
    define(gradients.dx, [&](int64_t i, int64_t c) {
      const Statistics column(norm, c);
      double dz = dz_at(norm, gradients, i, c);
      if (norm.moments && i < norm.valid_rows()) {
        dz -= at(gradients.sums, NormGradients::kBias, c) / column.count;
        dz -= at(gradients.sums, NormGradients::kWeight, c) / column.count * column.normalized(at(norm.x, i, c));
      }
      return dz * at(norm.weight, 0, c) / column.deviation;
    });
    define(gradients.dresidual, [&](int64_t i, int64_t c) { return dz_at(norm, gradients, i, c); });
  }
};

}  // namespace

std::unique_ptr<NormKernels> norm_kernels() { return std::make_unique<ReferenceNorm>(); }

}  // namespace ringlet::reference
