#pragma once

#include <string>

#include "tests/kernels/cases/case.h"

namespace ringlet::cases {

// Both return a description of the first difference, or an empty string.

// Inputs must be equal, outputs within their tolerance, and padding zero. A bf16 output that need not be exact may
// also have been rounded the other way. NaN matches nothing, unless the case makes NaN; even then, one that was never
// overwritten does not.
std::string difference(const Case& test, const Contents& expected, const Contents& actual);

// For two runs on one back end.
std::string bit_difference(const Case& test, const Contents& first, const Contents& second);

}  // namespace ringlet::cases
