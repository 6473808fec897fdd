#pragma once

namespace ringlet::cpu {

// The floating-point operations a second of this many threads that do nothing but multiply and add in registers.
// Takes about a tenth of a second to measure.
double measure_peak_flops(int threads);

}  // namespace ringlet::cpu
