// The instructions of the mma tier that CUDA C++ has no words for. All of them need sm_80.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>

#include "kernels/cuda/common/quad.cuh"

namespace ringlet::cuda::ptx {

// One lane's part of four matrices of 8 rows by 16 bytes: of each, word `lane % 4` of row `lane / 4`.
using Fragment = QuadOf<uint32_t>;

__device__ inline uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Starts a copy of 16 bytes from global to shared memory that passes through no register. Only the first `bytes` are
// read, and the rest become zeros. L2 is told to fetch the whole line, whose other half the next tile wants.
__device__ inline void copy_bytes_async(void* shared, const void* global, int bytes) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
               "r"(bytes)
               : "memory");
}

// All 16 bytes if the source is valid, and otherwise zeros.
__device__ inline void copy_async(void* shared, const void* global, bool valid) {
  copy_bytes_async(shared, global, valid ? 16 : 0);
}

// The same for 8 bytes, which have to pass through the L1 cache.
__device__ inline void copy_half_async(void* shared, const void* global, bool valid) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(shared_address(shared)), "l"(global),
               "r"(valid ? 8 : 0)
               : "memory");
}

// Makes a group of this thread's copies since the last call. It may be empty.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the latest kPending groups of this thread.
template <int kPending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// The warp reads four matrices from shared memory. Each lane names one row: row `lane % 8` of matrix `lane / 8`.
__device__ inline Fragment load_matrices(const void* row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(shared_address(row))
               : "memory");
  return f;
}

// The same, but each is transposed as 8 x 8 values of 16 bits.
__device__ inline Fragment load_matrices_transposed(const void* row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(shared_address(row))
               : "memory");
  return f;
}

// Two halves of all ones or all zeros, as the top bits of bytes kFirst and kFirst + 1 say.
template <int kFirst>
__device__ uint32_t top_bits_as_masks(uint32_t bytes) {
  uint32_t masks;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(masks) : "r"(bytes), "n"(0x9988 + 0x1111 * kFirst));
  return masks;
}

// sums[16, 8] += a[16, k] b[k, 8], by the whole warp, where k is 32 bytes of T: 16 of bf16 or 8 of tf32.
// A lane's sums are columns 2 (lane % 4) and the next, of rows lane / 4 and 8 further down.
template <class T>
__device__ void multiply_add(Quad& sums, const Fragment& a, uint32_t b0, uint32_t b1);

template <>
__device__ inline void multiply_add<__nv_bfloat16>(Quad& sums, const Fragment& a, uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

template <>
__device__ inline void multiply_add<float>(Quad& sums, const Fragment& a, uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

}  // namespace ringlet::cuda::ptx
