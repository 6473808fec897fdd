// Launches of kernels that only call the lab's functions. A block has 256 threads, each with an element of both arrays.
#pragma once

namespace ringlet::lab {

constexpr int kThreads = 256;

void launch_warp_sum(const float* in, float* out, int lanes);
void launch_block_sum(const float* in, float* out, int blocks, int calls);  // Call i sums in + i, and the last counts.
void launch_sum_along_y(const float* in, float* out, int across);           // Here an element is two floats.

}  // namespace ringlet::lab
