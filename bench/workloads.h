#pragma once

#include <string>
#include <vector>

#include "tests/kernels/cases/case.h"

namespace ringlet::bench {

struct Workload {
  std::string name;  // network/layer/pass
  cases::Case test;
};

// Every kernel at the shapes that the four networks give it, and square products up to this side.
std::vector<Workload> workloads(Precision precision = Precision::fp32, int64_t largest_square = 4096);

// The three passes of each distinct convolution in ResNet-18 at batch 32 and VGG-11 at batch 8, on 224x224 images.
std::vector<Workload> published_convolutions();

}  // namespace ringlet::bench
