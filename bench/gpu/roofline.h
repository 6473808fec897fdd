#pragma once

#include "bench/harness.h"

namespace ringlet::bench {

// The fewest bytes that a case can read and write.
int64_t least_bytes(const cases::Case& test);

// No kernel is faster than the GPU can do its arithmetic, or move its bytes. Both rates are what can be had in
// practice, which is less than a data sheet says.
class Roofline {
 public:
  constexpr Roofline(double bytes_per_second, double flops_per_second)
      : bytes_per_second_(bytes_per_second), flops_per_second_(flops_per_second) {}

  // Times a long copy, and the first peer, if there is one, on a large square product.
  Roofline(const Platform& platform, Precision precision);

  // 0 for a product if there was no peer.
  double least_seconds(const cases::Case& test) const;

 private:
  double bytes_per_second_;
  double flops_per_second_;
};

}  // namespace ringlet::bench
