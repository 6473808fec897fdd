// Five ways to add up 16,384 floats on a GPU. Usage: sums WAY [TIMES]
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>

constexpr int kThreads = 256;
constexpr int kBlocks = 64;
constexpr int kWarpSize = 32;

__managed__ float values[kBlocks][kThreads];
__managed__ float block_sums[kBlocks];

// In each round of a tree, threads add pairs of the sums that are left. `pair` says where a thread's own two lie.
struct Pair {
  unsigned to;
  unsigned from;  // kThreads or more if the thread has none in this round.
};

template <Pair (*kPair)(unsigned thread, unsigned width)>
__global__ void tree() {
  __shared__ float sums[kThreads];
  sums[threadIdx.x] = values[blockIdx.x][threadIdx.x];
  for (unsigned width = 1; width < kThreads; width *= 2) {
    __syncthreads();
    const Pair pair = kPair(threadIdx.x, width);
    if (pair.from < kThreads) sums[pair.to] += sums[pair.from];
  }
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sums[0];
}

// Every second thread works, then every fourth: all warps diverge.
__device__ Pair interleaved(unsigned thread, unsigned width) {
  return {thread, thread % (2 * width) == 0 ? thread + width : kThreads};
}

// The first threads take those same pairs. Whole warps now rest, but the others' words crowd into few banks.
__device__ Pair strided(unsigned thread, unsigned width) { return {2 * width * thread, 2 * width * thread + width}; }

// The upper half goes onto the lower half, so neighbouring threads have neighbouring words.
__device__ Pair halves(unsigned thread, unsigned width) {
  const unsigned half = kThreads / 2 / width;
  return {thread, thread < half ? thread + half : kThreads};
}

// Within a warp the tree needs no memory. Lane 0 gets the sum.
__device__ float down_the_warp(float sum) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  return sum;
}

__global__ void shuffles() {
  __shared__ float warp_sums[kThreads / kWarpSize];
  const float sum = down_the_warp(values[blockIdx.x][threadIdx.x]);
  if (threadIdx.x % kWarpSize == 0) warp_sums[threadIdx.x / kWarpSize] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  float total = 0;
  for (const float part : warp_sums) total += part;
  block_sums[blockIdx.x] = total;
}

// The shortest to write. All threads queue at one word, in whichever order they come.
__global__ void atomic() { atomicAdd(&block_sums[0], values[blockIdx.x][threadIdx.x]); }

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> ways{{"interleaved", tree<interleaved>},
                                               {"strided", tree<strided>},
                                               {"halves", tree<halves>},
                                               {"shuffles", shuffles},
                                               {"atomic", atomic}};
  if (argc < 2 || !ways.contains(argv[1])) {
    std::fputs("Usage: sums interleaved|strided|halves|shuffles|atomic [TIMES]\n", stderr);
    return 2;
  }
  const auto check = [](cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "sums: %s\n", cudaGetErrorString(status));
    std::exit(1);
  };
  check(cudaDeviceSynchronize());
  for (int i = 0; i < kBlocks * kThreads; ++i) values[i / kThreads][i % kThreads] = 1 + std::sin(static_cast<float>(i));
  for (long times = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 1; times > 0; --times) {
    for (float& sum : block_sums) sum = 0;
    ways.at(argv[1])<<<kBlocks, kThreads>>>();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    std::printf("%.3f\n", std::accumulate(block_sums, block_sums + kBlocks, 0.0F));
  }
}
