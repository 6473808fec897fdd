// What the tests and the benchmark of the vendor tier share.
#pragma once

#include "tests/kernels/cases/case.h"

namespace ringlet::cases {

// gpusim interprets our kernels, but can neither run the vendor's nor tell how long anything takes.
inline bool is_simulated(const Gpu& gpu) { return gpu.name.starts_with("gpusim"); }

// A case that is at this precision, with room for the roundings that the vendor tier makes and ours do not: in
// Winograd's method and FFTs, and of a convolution's sums to bf16 before they are added to, or widened to f32.
Case with_vendor_rounding(Case test, Precision precision);

}  // namespace ringlet::cases
