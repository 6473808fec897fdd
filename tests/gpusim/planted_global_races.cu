// Races in global memory within a kernel. The line that a check must name ends in a comment with the case's name.
#include <cuda/atomic>

#include "tests/gpusim/planted.h"

namespace {

constexpr int kThreads = 64;
constexpr int kBlocks = 3;
constexpr int kCount = kBlocks * kThreads;
constexpr int kTotal = kCount * (kCount - 1) / 2;

// Every kernel here adds up `in` into `total`, with `scratch` to help. Both start as zeros.
template <void (*kKernel)(int* in, int* scratch, int* total, bool bug)>
bool sums(bool bug) {
  const DeviceArray<int> in(counting(kCount));
  const DeviceArray<int> scratch{std::vector<int>(kCount)};
  const DeviceArray<int> total{std::vector<int>(1)};
  kKernel<<<kBlocks, kThreads>>>(in.data(), scratch.data(), total.data(), bug);
  return total.to_host()[0] == kTotal;
}

__device__ int element() { return blockIdx.x * kThreads + threadIdx.x; }

__device__ int sum_of_block(const int* in) {
  int sum = 0;
  for (int i = 0; i < kThreads; ++i) sum += in[blockIdx.x * kThreads + i];
  return sum;
}

__global__ void lost_update(int* in, int* /*scratch*/, int* total, bool bug) {
  if (!bug) atomicAdd(total, in[element()]);
  if (bug) *total += in[element()];  // lost_update
}

// One block after another, as gpusim runs them, this gives the right sum.
__global__ void lost_update_between_blocks(int* in, int* /*scratch*/, int* total, bool bug) {
  if (threadIdx.x != 0) return;
  if (!bug) atomicAdd(total, sum_of_block(in));
  if (bug) *total += sum_of_block(in);  // lost_update_between_blocks
}

__global__ void zeroed_in_the_same_launch(int* in, int* /*scratch*/, int* total, bool bug) {
  if (bug && element() == 0) *total = 0;
  __syncthreads();
  atomicAdd(total, in[element()]);  // zeroed_in_the_same_launch
}

__global__ void rotated_in_place(int* in, int* /*scratch*/, int* total, bool bug) {
  const int next = in[blockIdx.x * kThreads + (threadIdx.x + kThreads / 2) % kThreads];
  if (!bug) __syncthreads();
  in[element()] = next;  // rotated_in_place
  atomicAdd(total, next);
}

// Neighbouring threads write the bytes of one word, which is no race.
__global__ void shared_byte(int* in, int* scratch, int* total, bool bug) {
  auto* bytes = reinterpret_cast<unsigned char*>(scratch);
  bytes[bug ? element() / 2 : element()] = in[element()];  // shared_byte
  __syncthreads();
  atomicAdd(total, bytes[element() ^ 1]);
}

// All threads may write the same value.
__global__ void last_writer_wins(int* in, int* scratch, int* total, bool bug) {
  *scratch = bug ? element() : 1;  // last_writer_wins
  atomicAdd(total, in[element()]);
}

// The block that gpusim runs last does find the whole sum.
__global__ void unfinished_sum(int* in, int* scratch, int* total, bool bug) {
  atomicAdd(scratch, in[element()]);
  if (!bug) __threadfence();
  __syncthreads();
  if (threadIdx.x != 0 || (bug ? blockIdx.x : atomicAdd(scratch + 1, 1)) != kBlocks - 1) return;
  *total = *scratch;  // unfinished_sum
}

// A plain read may give atomicCAS its first guess.
__global__ void swap_without_compare(int* in, int* /*scratch*/, int* total, bool bug) {
  int seen = *total;
  if (bug) atomicExch(total, seen + in[element()]);  // swap_without_compare
  for (int guess = -1; !bug && seen != guess;) {
    guess = seen;
    seen = atomicCAS(total, guess, guess + in[element()]);
  }
}

__global__ void missing_threadfence(int* in, int* scratch, int* total, bool bug) {
  if (threadIdx.x != 0) return;
  scratch[1 + blockIdx.x] = sum_of_block(in);
  if (!bug) __threadfence();
  if (atomicAdd(scratch, 1) != kBlocks - 1) return;
  for (int block = 0; block < kBlocks; ++block) *total += scratch[1 + block];  // missing_threadfence
  *scratch = 0;
}

// Each block hands a running sum to the next, and the last reads what the first wrote too.
__global__ void relaxed_chain(int* in, int* scratch, int* total, bool bug) {
  if (threadIdx.x != 0) return;
  const auto flag = [&](int block) { return cuda::atomic_ref<int, cuda::thread_scope_device>(scratch[block]); };
  while (blockIdx.x > 0 && flag(blockIdx.x - 1).load(cuda::memory_order_acquire) == 0) continue;
  scratch[kBlocks + blockIdx.x] = sum_of_block(in);
  flag(blockIdx.x).store(1, bug ? cuda::memory_order_relaxed : cuda::memory_order_release);
  if (blockIdx.x != kBlocks - 1) return;
  for (int block = 0; block < kBlocks; ++block) *total += scratch[kBlocks + block];  // relaxed_chain
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"lost_update", sums<lost_update>},
                   {"lost_update_between_blocks", sums<lost_update_between_blocks>},
                   {"zeroed_in_the_same_launch", sums<zeroed_in_the_same_launch>},
                   {"rotated_in_place", sums<rotated_in_place>},
                   {"shared_byte", sums<shared_byte>},
                   {"last_writer_wins", sums<last_writer_wins>},
                   {"unfinished_sum", sums<unfinished_sum>},
                   {"swap_without_compare", sums<swap_without_compare>},
                   {"missing_threadfence", sums<missing_threadfence>},
                   {"relaxed_chain", sums<relaxed_chain>}},
                  argc, argv);
}
