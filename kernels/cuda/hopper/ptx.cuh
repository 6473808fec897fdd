// Hopper's instructions, one function each.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "kernels/cuda/index.h"
#include "kernels/cuda/ptx.cuh"

namespace ringlet::cuda::hopper {

using ptx::shared_address;

constexpr int kWarpgroupThreads = 128;

// True in one lane of the warp. Unlike a test of the lane's number, this tells the compiler that it is just one.
__device__ inline bool elect_one() {
  int elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

// A barrier in shared memory whose phase ends when enough threads have arrived and all announced bytes have landed.
// Then the next phase begins, so one barrier serves for ever.
class Mbarrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // Until the latest phase with this parity has ended. A new barrier is in phase 0, and counts an odd one as ended.
  __device__ void wait(int parity) {
    while (!has_ended(parity)) {
    }
  }

 private:
  // May sleep for a while before it says no.
  __device__ bool has_ended(int parity) {
    int ended;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(ended)
                 : "r"(shared_address(this)), "r"(parity)
                 : "memory");
    return ended != 0;
  }

  [[maybe_unused]] uint64_t state_;
};

// TMA reaches shared memory by another path than threads do. This shows it what they wrote, such as new barriers.
__device__ inline void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Starts a copy of the box whose first element is at (x, y, z), x being contiguous. Its bytes count towards `landed`.
__device__ inline void tma_load_tiled(void* to, const CUtensorMap& map, int x, int y, int z, Mbarrier& landed) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(to)),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(shared_address(&landed))
      : "memory");
}

// The same for a box with a row for each position of a sliding window, from the one at `corner` on. A row holds the
// channels from `channel` on of the pixel under one tap of the window.
__device__ inline void tma_load_im2col(void* to, const CUtensorMap& map, Pixel corner, uint16_t tap_y, uint16_t tap_x,
                                       int channel, Mbarrier& landed) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(shared_address(to)),
      "l"(&map), "r"(channel), "r"(corner.x), "r"(corner.y), "r"(corner.image), "r"(shared_address(&landed)),
      "h"(tap_x), "h"(tap_y)
      : "memory");
}

// Warpgroups start with equal shares of a block's registers. These set the number for each thread of one.
template <int kRegisters>
__device__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// Tells wgmma where a matrix with 128-byte swizzled rows lies in shared memory. Its fields count 16 bytes.
__device__ inline uint64_t matrix_descriptor(const void* start, uint64_t leading_bytes, uint64_t stride_bytes) {
  constexpr uint64_t kAddressBits = 0x3FFFF;
  constexpr uint64_t kSwizzle128 = 1;
  return (shared_address(start) & kAddressBits) / 16 | leading_bytes / 16 << 16 | stride_bytes / 16 << 32 |
         kSwizzle128 << 62;
}

// Before a batch of products: what this warpgroup wrote to its sums comes first.
__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// Closes a batch.
__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Until at most the newest kPending batches are still running.
template <int kPending>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// The compiler believes that a product is complete once issued. It cannot move a use of the sums across this.
template <int kCount>
__device__ void pin(float (&sums)[kCount]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

// An instruction names each of its up to 128 registers, and only a macro can write an operand list.
#define RINGLET_SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define RINGLET_SUMS_16(i) RINGLET_SUMS_4(i), RINGLET_SUMS_4((i) + 4), RINGLET_SUMS_4((i) + 8), RINGLET_SUMS_4((i) + 12)
#define RINGLET_SUMS_32(i) RINGLET_SUMS_16(i), RINGLET_SUMS_16((i) + 16)
#define RINGLET_FIRST_32                                                   \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define RINGLET_FIRST_64                                                             \
  RINGLET_FIRST_32                                                                   \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define RINGLET_FIRST_96                                                             \
  RINGLET_FIRST_64                                                                   \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define RINGLET_FIRST_128                                                                        \
  RINGLET_FIRST_96                                                                               \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

constexpr int kWgmmaDepth = 16;

// Starts sums += a b, where a is 64 x 16 and b is 16 x 2 kCount, both bf16 and given by their descriptors. An operand
// is "transposed" if k is not its contiguous dimension. The three 1s keep the old sums and the signs of a and b.
// Warp w of the warpgroup has rows 16 w to 16 w + 15. Of those, sums[4 j + 2 h + i] is row 8 h + lane / 4 and column
// 8 j + 2 (lane % 4) + i.
template <int kTransposeA, int kTransposeB, int kCount>
__device__ void wgmma(float (&sums)[kCount], uint64_t a, uint64_t b) {
  if constexpr (kCount == 32) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" RINGLET_FIRST_32
                 "}, %32, %33, 1, 1, 1, %34, %35;"
                 : RINGLET_SUMS_32(0)
                 : "l"(a), "l"(b), "n"(kTransposeA), "n"(kTransposeB));
  } else if constexpr (kCount == 64) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" RINGLET_FIRST_64
                 "}, %64, %65, 1, 1, 1, %66, %67;"
                 : RINGLET_SUMS_32(0), RINGLET_SUMS_32(32)
                 : "l"(a), "l"(b), "n"(kTransposeA), "n"(kTransposeB));
  } else if constexpr (kCount == 96) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n192k16.f32.bf16.bf16 {" RINGLET_FIRST_96
                 "}, %96, %97, 1, 1, 1, %98, %99;"
                 : RINGLET_SUMS_32(0), RINGLET_SUMS_32(32), RINGLET_SUMS_32(64)
                 : "l"(a), "l"(b), "n"(kTransposeA), "n"(kTransposeB));
  } else {
    static_assert(kCount == 128);
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {" RINGLET_FIRST_128
                 "}, %128, %129, 1, 1, 1, %130, %131;"
                 : RINGLET_SUMS_32(0), RINGLET_SUMS_32(32), RINGLET_SUMS_32(64), RINGLET_SUMS_32(96)
                 : "l"(a), "l"(b), "n"(kTransposeA), "n"(kTransposeB));
  }
}

}  // namespace ringlet::cuda::hopper
