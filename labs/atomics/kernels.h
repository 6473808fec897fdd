#pragma once

namespace ringlet::lab {

// Blocks of 32 x 2 threads call arrives_last(), and each thread stores its answer. With `parts`, each block's last
// thread first writes the block's number plus 1 there, and threads that get true store the sum of those instead.
void launch_arrivals(int blocks, unsigned* counter, float* parts, float* answers);

}  // namespace ringlet::lab
