// Collects the multiples of 25 below 256 in a list, twice. Each thread has one number, and needs its place in the list.
#include <cstdio>

constexpr int kWarpSize = 32;
constexpr int kBlocks = 8;  // Of one warp each.

__managed__ int list[kBlocks * kWarpSize];
__managed__ int length;
__managed__ int block_counts[kBlocks];

__device__ int number() { return blockIdx.x * kWarpSize + threadIdx.x; }
__device__ bool is_kept() { return number() % 25 == 0; }

// First come, first served.
__global__ void by_atomics() {
  if (is_kept()) list[atomicAdd(&length, 1)] = number();
}

// The sum of `value` over this lane and those before it. After each round, a lane's sum reaches twice as far back.
__device__ int warp_scan(int value) {
  for (unsigned distance = 1; distance < kWarpSize; distance *= 2) {
    const int earlier = __shfl_up_sync(~0U, value, distance);
    if (threadIdx.x >= distance) value += earlier;
  }
  return value;
}

// A scan takes two launches, since a block must know how many the blocks before it keep.
__global__ void count_kept() {
  const int kept = warp_scan(is_kept());
  if (threadIdx.x == kWarpSize - 1) block_counts[blockIdx.x] = kept;
}

__global__ void by_scan() {
  int place = warp_scan(is_kept()) - 1;
  for (unsigned block = 0; block < blockIdx.x; ++block) place += block_counts[block];
  if (is_kept()) list[place] = number();
}

bool print_list(const char* title) {
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess) {
    std::fprintf(stderr, "scan: %s\n", cudaGetErrorString(status));
    return false;
  }
  std::printf("%-8s", title);
  for (int i = 0; i < length; ++i) std::printf(" %3d", list[i]);
  std::printf("\n");
  return true;
}

int main() {
  by_atomics<<<kBlocks, kWarpSize>>>();
  if (!print_list("atomics")) return 1;
  count_kept<<<kBlocks, kWarpSize>>>();
  by_scan<<<kBlocks, kWarpSize>>>();
  return print_list("scan") ? 0 : 1;
}
