// Lets one launch finish a sum that several blocks share. Each block writes its part, and the last to arrive adds all
// of them in a fixed order. Which block that is changes from run to run, but the result does not; and none ever waits.
#pragma once

namespace ringlet::cuda {

// lab: atomics
// Every thread of `blocks` blocks calls this with one of Device::counters. In the block that gets true, the others'
// earlier writes can be read with __ldcg, which looks past this multiprocessor's own cache.
__device__ inline bool arrives_last(unsigned* counter, int blocks) {
  __threadfence();  // This thread's part is out before the count says so.
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    const unsigned others = blocks - 1;
    last = atomicInc(counter, others) == others;  // The last arrival wraps it round to zero, ready for the next kernel.
    __threadfence();
  }
  return __syncthreads_or(last) != 0;
}
// end of lab

}  // namespace ringlet::cuda
