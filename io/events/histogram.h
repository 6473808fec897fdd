#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace ringlet {

// Counts values in one pass, with no need to know their range: a value's bucket is the top bits of its float. So
// there are 16 buckets from each power of two to the next.
class Histogram {
 public:
  struct Bucket {
    double upper_edge;  // The lower edge is the bucket before's.
    int64_t count;
  };

  struct Totals {
    int64_t count = 0;
    float min = INFINITY;
    float max = -INFINITY;
    double sum = 0;
    double sum_of_squares = 0;
  };

  void add(std::span<const float> values);  // Those that are not finite are left out.

  // From the smallest value to the largest, with each run of empty buckets as one.
  std::vector<Bucket> buckets() const;

  const Totals& totals() const { return totals_; }

 private:
  static constexpr int kKeptBits = 13;  // The sign, the exponent and four of the fraction.
  static constexpr int kDroppedBits = 32 - kKeptBits;

  std::vector<int64_t> counts_ = std::vector<int64_t>(1 << kKeptBits);
  Totals totals_;
};

}  // namespace ringlet
