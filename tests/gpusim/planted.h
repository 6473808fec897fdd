// A program of small cases that each hold one bug. "PROGRAM CASE" runs a case with its bug, and "PROGRAM CASE mended"
// without; that run also checks the result.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <string>

#include "tests/gpusim/device_array.h"

using Case = bool (*)(bool bug);  // Returns whether the result was right.

inline int run_case(const std::map<std::string, Case>& cases, int argc, char** argv) {
  if (argc < 2 || !cases.contains(argv[1])) return 2;
  const bool right = cases.at(argv[1])(argc == 2);
  return right && cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess ? 0 : 1;
}

inline std::vector<int> counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

inline __device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }
