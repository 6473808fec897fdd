#pragma once

#include "bench/harness.h"

namespace ringlet::bench {

// The vendor tier, as a peer for products and convolutions. Its kernels fall in line with those of `ours`.
Library vendor_tier(const std::shared_ptr<Backend>& ours, Precision precision);

}  // namespace ringlet::bench
