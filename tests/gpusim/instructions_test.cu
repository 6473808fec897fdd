// Instructions whose corner cases neither the student's program nor CUTLASS reaches.
#include <cuda_bf16.h>
#include <gtest/gtest.h>

#include <climits>

#include "tests/gpusim/device_array.h"

namespace {

using Values = std::vector<long long>;
using Kernel = void (*)(const long long* in, long long* out);

// The inputs come from memory, so that the compiler cannot work out the results.
Values results_of(Kernel kernel, const Values& inputs, size_t count, int threads = 1) {
  const DeviceArray<long long> in(inputs);
  const DeviceArray<long long> out(count);
  kernel<<<1, threads>>>(in.data(), out.data());
  return out.to_host();
}

template <class... T>
__device__ void put(long long* out, T... values) {
  ((*out++ = static_cast<long long>(values)), ...);
}

__global__ void divide(const long long* in, long long* out) {
  const int a = in[0];
  const int b = in[1];
  put(out, a / b, a % (b + 1), static_cast<unsigned>(a) / b, in[2] / b, in[2] % (b + 7), __mulhi(a, INT_MAX),
      __umul64hi(in[2], 8), static_cast<short>(a) >> 1);
}

TEST(Instructions, DivisionCutsTowardsZeroAndProductsKeepTheirHighHalf) {
  constexpr long long kBig = -(1LL << 40) - 1;
  EXPECT_EQ(results_of(divide, {-7, 2, kBig}, 8), (Values{-3, -1, 0x7FFFFFFC, kBig / 2, kBig % 9, -4, 7, -4}));
}

__global__ void twiddle(const long long* in, long long* out) {
  const unsigned a = in[0];
  put(out, __popc(a), __clz(a), __ffs(a), __brev(a), __byte_perm(a, ~a, 0x4012), __funnelshift_l(a, a, 12),
      static_cast<int>(a << 11) >> 24);
}

TEST(Instructions, BitsAreCountedAndMoved) {
  EXPECT_EQ(results_of(twiddle, {0x00123450}, 7), (Values{7, 11, 5, 0x0A2C4800, 0xAF503412, 0x23450001, -111}));
}

__global__ void round_off(const long long* in, long long* out) {
  const float half_way = in[0] / 2.F;
  const float one = in[1];
  put(out, __float2int_rn(half_way), __float2int_rd(half_way), __float2int_rz(half_way), __float2uint_rn(half_way),
      __float2int_rn(one * 1e20F), __float_as_int(__fadd_ru(one, 1e-20F)), __float_as_int(__fadd_rz(one, -1e-20F)),
      __bfloat16_as_ushort(__float2bfloat16(one + 0x1p-8F)), __bfloat16_as_ushort(__float2bfloat16(one + 0x3p-8F)),
      fmaxf(sqrtf(half_way), one), __saturatef(half_way));
}

TEST(Instructions, ConversionsRoundAndSaturateAsTold) {
  EXPECT_EQ(results_of(round_off, {-5, 1}, 11),
            (Values{-2, -3, -2, 0, INT_MAX, 0x3F800001, 0x3F7FFFFF, 0x3F80, 0x3F82, 1, 0}));
}

// Only the odd lanes take part, and lane 3 tells what it got.
__global__ void exchange(const long long* in, long long* out) {
  constexpr unsigned kOdd = 0xAAAAAAAA;
  if (threadIdx.x % 2 == 0) return;
  const int value = threadIdx.x * in[0];
  const long long results[] = {__shfl_up_sync(kOdd, value, 2),   __shfl_down_sync(kOdd, value, 6, 8),
                               __shfl_xor_sync(kOdd, value, 16), __reduce_add_sync(kOdd, value),
                               __reduce_min_sync(kOdd, value),   __match_any_sync(kOdd, value / 80),
                               __all_sync(kOdd, value < 0),      __any_sync(kOdd, value == -20)};
  for (int i = 0; i < 8 && threadIdx.x == 3; ++i) out[i] = results[i];
}

TEST(Instructions, LanesExchangeValuesWithinTheirMask) {
  EXPECT_EQ(results_of(exchange, {-10}, 8, 32), (Values{-10, -30, -190, -2560, -310, 0xAA, 1, 0}));
}

// Lane i holds elements 2i and 2i + 1 of an 8 x 8 matrix, and stores it transposed.
__global__ void store_matrix(const long long* in, long long* out) {
  __shared__ alignas(16) unsigned short matrix[64];
  const unsigned pair = 2 * threadIdx.x * in[0] + (2 * threadIdx.x + 1) * 0x10000;
  const unsigned row = __cvta_generic_to_shared(&matrix[threadIdx.x % 8 * 8]);
  asm volatile("stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%0], {%1};" ::"r"(row), "r"(pair) : "memory");
  __syncwarp();
  if (threadIdx.x < 8) out[threadIdx.x] = matrix[8 + threadIdx.x];
}

TEST(Instructions, StmatrixTransposes) {
  EXPECT_EQ(results_of(store_matrix, {1}, 8, 32), (Values{1, 9, 17, 25, 33, 41, 49, 57}));
}

__global__ void count_under_lock(const long long* /*in*/, long long* out) {
  __shared__ int lock;
  __shared__ volatile int count;
  if (threadIdx.x == 0) {
    lock = 0;
    count = 0;
  }
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) continue;
  count = count + 1;
  atomicExch(&lock, 0);
  __syncthreads();
  if (threadIdx.x == 0) *out = count;
}

TEST(Instructions, LanesThatSpinLetTheHolderOfALockGoOn) {
  EXPECT_EQ(results_of(count_under_lock, {0}, 1, 8), Values{8});
}

}  // namespace
