// What a student's first CUDA programs use, each part checked against the host. It is built by a plain nvcc command
// with the flags from docs/gpusim.md.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

int failures = 0;

void expect(bool condition, const char* what) {
  if (!condition) std::printf("wrong: %s\n", what);
  failures += condition ? 0 : 1;
}

// Managed memory that lasts until the program ends.
template <class T>
T* managed(int count) {
  T* data = nullptr;
  cudaMallocManaged(&data, count * sizeof(T));
  std::fill_n(data, count, T{});
  return data;
}

__global__ void hello(long long big) {
  printf("hello from thread %d of block %u: %s %5.2f %lld %c %#x 100%%\n", threadIdx.x, blockIdx.x, "text", 1.5F, big,
         'z', 255);
}

__global__ void saxpy(int n, float a, const float* x, float* y) {
  assert(n > 0);
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] += a * x[i];
}

void test_saxpy_and_timing() {
  constexpr int kCount = 1000;
  std::vector<float> host(kCount);
  std::iota(host.begin(), host.end(), 0.F);
  float* x = nullptr;
  cudaMalloc(&x, kCount * sizeof(float));
  cudaMemcpy(x, host.data(), kCount * sizeof(float), cudaMemcpyHostToDevice);
  cudaEvent_t start;
  cudaEvent_t stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  cudaEventRecord(start);
  saxpy<<<3, 100>>>(kCount, 2.F, x, x);
  cudaEventRecord(stop);
  cudaEventSynchronize(stop);
  float ms = 0;
  expect(cudaEventElapsedTime(&ms, start, stop) == cudaSuccess && std::isnan(ms), "no time is claimed");
  cudaMemcpy(host.data(), x, kCount * sizeof(float), cudaMemcpyDeviceToHost);
  for (int i = 0; i < kCount; ++i) expect(host[i] == 3.F * i, "saxpy");
  cudaFree(x);
}

constexpr int kFunctions = 24;

template <class T>
__host__ __device__ void math_functions(T x, T* y) {
  const T z = fabs(x) + T(0.25);
  const T values[kFunctions] = {exp(x),   log(z),   sqrt(z),         sin(x),      cos(x * 1e6F),  tan(x),
                                tanh(x),  expm1(x), log1p(z),        pow(z, x),   erf(x),         atan2(x, z),
                                floor(x), round(x), fmod(x, T(0.7)), x / z,       fmax(x, z - 1), cbrt(x),
                                exp2(x),  log10(z), hypot(x, z),     acos(x / 9), lgamma(z + 3),  copysign(z, x)};
  for (int i = 0; i < kFunctions; ++i) y[i] = values[i];
}

template <class T>
__global__ void apply_math(const T* x, T* y) {
  math_functions(x[threadIdx.x], y + threadIdx.x * kFunctions);
}

template <class T>
void test_math(T tolerance) {
  constexpr int kCount = 50;
  T* x = managed<T>(kCount);
  T* y = managed<T>(kCount * kFunctions);
  for (int i = 0; i < kCount; ++i) x[i] = T(0.31) * i - 8;
  apply_math<<<1, kCount>>>(x, y);
  cudaDeviceSynchronize();
  for (int i = 0; i < kCount; ++i) {
    T wanted[kFunctions];
    math_functions(x[i], wanted);
    for (int f = 0; f < kFunctions; ++f)
      expect(fabs(y[i * kFunctions + f] - wanted[f]) <= tolerance * fabs(wanted[f]), "math");
  }
}

__constant__ float weights[3];
__device__ unsigned long long visits = 5;
__device__ const char* greeting = "hi";
__managed__ int largest = -1;

__global__ void histogram(int* bins, float* weighted, double* total) {
  extern __shared__ int local_bins[];
  if (threadIdx.x < 7) local_bins[threadIdx.x] = 0;
  __syncthreads();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&local_bins[i % 7], 1);
  atomicAdd(weighted, weights[i % 3]);
  atomicAdd(total, i * 0.5);
  atomicAdd(&visits, greeting[1] == 'i' ? 1 : 0);
  atomicMax(&largest, i);
  __syncthreads();
  if (threadIdx.x < 7) atomicAdd(&bins[threadIdx.x], local_bins[threadIdx.x]);
}

void test_atomics_and_variables() {
  const float host_weights[] = {1, 2, 4};
  cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights);
  int* bins = managed<int>(7);
  auto* weighted = managed<float>(1);
  auto* total = managed<double>(1);
  histogram<<<3, 70, 7 * sizeof(int)>>>(bins, weighted, total);
  unsigned long long host_visits = 0;
  cudaMemcpyFromSymbol(&host_visits, visits, sizeof host_visits);
  expect(std::count(bins, bins + 7, 30) == 7 && *weighted == 490 && *total == 209 * 210 / 4.0, "atomics");
  expect(host_visits == 215 && largest == 209, "device variables");
}

struct Pair {
  double mean;
  short last;
};

__noinline__ __host__ __device__ void sort(int* values, int count) {
  for (int i = 1; i < count; ++i) {
    for (int j = i; j > 0 && values[j - 1] > values[j]; --j) {
      const int larger = values[j - 1];
      values[j - 1] = values[j];
      values[j] = larger;
    }
  }
}

__noinline__ __host__ __device__ Pair summarise(int seed, Pair start) {
  int values[9];
  for (int i = 0; i < 9; ++i) values[i] = (seed * 31 + i * i * 17) % 23 - 11;
  sort(values, 5 + seed % 5);
  switch (seed % 6) {
    case 0: return start;
    case 1: return {values[2] / 3.0, start.last};
    case 2: return {start.mean * values[3], 2};
    case 3: return {start.mean - values[seed % 9], static_cast<short>(values[0])};
    case 4: return {sqrt(start.mean + seed), static_cast<short>(values[1] / (seed + 1))};
    default: return {start.mean + values[4], static_cast<short>(values[8] % seed)};
  }
}

__global__ void call_functions(Pair start, Pair* results) { results[threadIdx.x] = summarise(threadIdx.x, start); }

void test_calls() {
  Pair* results = managed<Pair>(40);
  call_functions<<<1, 40>>>({2.5, -3}, results);
  cudaDeviceSynchronize();
  for (int i = 0; i < 40; ++i) {
    const Pair wanted = summarise(i, {2.5, -3});
    expect(results[i].mean == wanted.mean && results[i].last == wanted.last, "device functions");
  }
}

__global__ void use_halves(float* y) {
  const float x = threadIdx.x - 16.F;
  const __half2 pair = __hfma2(__floats2half2_rn(x, 0.5F), __float2half2_rn(2), __float2half2_rn(1));
  const __half sum = __low2half(pair) + __high2half(pair) / __int2half_rn(4);
  const __nv_bfloat16 twice = __float2bfloat16(x) * __float2bfloat16(2);
  y[threadIdx.x] = __half2float(sum > __half(0) ? sum : -sum) + __bfloat162float(__hmax(twice, __nv_bfloat16(0.F)));
}

void test_halves() {
  auto* y = managed<float>(32);
  use_halves<<<1, 32>>>(y);
  cudaDeviceSynchronize();
  for (int i = -16; i < 16; ++i) expect(y[i + 16] == std::abs(2 * i + 1.5F) + std::max(2 * i, 0), "half and bf16");
}

__global__ void reduce(int* results) {
  __shared__ int partial[8];
  const auto block = cooperative_groups::this_thread_block();
  const auto tile = cooperative_groups::tiled_partition<16>(block);
  int sum = threadIdx.x;
  for (int step = 8; step > 0; step /= 2) sum += tile.shfl_down(sum, step);
  if (tile.thread_rank() == 0) partial[threadIdx.x / 16] = sum;
  const int odd = __syncthreads_count(threadIdx.x % 2);
  const unsigned thirds = __ballot_sync(~0U, threadIdx.x % 3 == 0);
  if (threadIdx.x != 0) return;
  for (const int value : partial) results[0] += value;
  results[1] = odd;
  results[2] = __popc(thirds);
}

void test_reduction() {
  int* results = managed<int>(3);
  reduce<<<1, 128>>>(results);
  cudaDeviceSynchronize();
  expect(results[0] == 127 * 64 && results[1] == 64 && results[2] == 11, "shuffles and votes");
}

}  // namespace

int main() {
  hello<<<2, 2>>>(1LL << 40);
  test_saxpy_and_timing();
  test_math(2e-6F);
  test_math(1e-14);
  test_atomics_and_variables();
  test_calls();
  test_halves();
  test_reduction();
  expect(cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess, "no call failed");
  return failures == 0 ? 0 : 1;
}
