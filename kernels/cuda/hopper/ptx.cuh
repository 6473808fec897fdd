// Hopper's instructions, one function each.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "kernels/cuda/common/index.h"
#include "kernels/cuda/common/packet.cuh"
#include "kernels/cuda/common/ptx.cuh"

namespace ringlet::cuda::hopper {

using ptx::shared_address;

constexpr int kWarpgroupWarps = 4;

// True in one lane of the warp, always the same. Unlike a test of the lane's number, this tells the compiler that it is
// just one.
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

  // Arrives at the barrier that lies at this one's place in a block of the cluster, which may be our own.
  __device__ void arrive_in(int block) {
    asm volatile(
        "{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [a]; }" ::"r"(
            shared_address(this)),
        "r"(block)
        : "memory");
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

  uint64_t state_;
};

// Every thread of a cluster calls this, and then may use the barriers that its blocks have initialised. It orders no
// other memory. A launch without clusters has clusters of one block.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::
                   : "memory");
}

// TMA reaches shared memory by another path than threads do. This shows it what they wrote, such as new barriers.
__device__ inline void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Spares the first copy that uses the map a trip to memory.
__device__ inline void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Where TMA puts a box, and the barrier that counts its bytes. A multicast fetches the box once, and delivers it to
// these same places in several blocks of the cluster.
struct Delivery {
  void* to;
  Mbarrier& landed;
  uint16_t multicast;  // A bit for each of those blocks, or 0 for just this one.
};

// Starts a copy of the box whose first element is at (x, y, z), x being contiguous.
__device__ inline void tma_load_tiled(const CUtensorMap& map, int x, int y, int z, const Delivery& delivery) {
  asm volatile(
      "{ .reg .pred alone; setp.eq.u16 alone, %6, 0;"
      "@alone cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];"
      "@!alone cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4}], [%5], %6; }" ::"r"(shared_address(delivery.to)),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(shared_address(&delivery.landed)), "h"(delivery.multicast)
      : "memory");
}

// The same for a box with a row for each position of a sliding window, from the one at `corner` on. A row holds the
// channels from `channel` on of the pixel under one tap of the window.
__device__ inline void tma_load_im2col(const CUtensorMap& map, Pixel corner, uint16_t tap_y, uint16_t tap_x,
                                       int channel, const Delivery& delivery) {
  asm volatile(
      "{ .reg .pred alone; setp.eq.u16 alone, %9, 0;"
      "@alone cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};"
      "@!alone cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8}, %9; }" ::"r"(shared_address(delivery.to)),
      "l"(&map), "r"(channel), "r"(corner.x), "r"(corner.y), "r"(corner.image), "r"(shared_address(&delivery.landed)),
      "h"(tap_x), "h"(tap_y), "h"(delivery.multicast)
      : "memory");
}

// Starts a copy from shared memory to the box at (x, y, z). What lies outside the tensor is left out.
__device__ inline void tma_store(const void* from, const CUtensorMap& map, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(x), "r"(y), "r"(z), "r"(shared_address(from))
      : "memory");
}

// Until all but the newest kPending of this thread's stores have read their shared memory.
template <int kPending>
__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

// The reverse of ptx::load_matrices().
__device__ inline void store_matrices(void* row, const ptx::Fragment& f) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)), "r"(f[0]),
               "r"(f[1]), "r"(f[2]), "r"(f[3])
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
struct MatrixDescriptor {
  uint64_t bits;

  __device__ static MatrixDescriptor of(const void* start, uint64_t leading_bytes, uint64_t stride_bytes) {
    constexpr uint64_t kAddressBits = 0x3FFFF;
    constexpr uint64_t kSwizzle128 = 1;
    return {(shared_address(start) & kAddressBits) / 16 | leading_bytes / 16 << 16 | stride_bytes / 16 << 32 |
            kSwizzle128 << 62};
  }

  __device__ MatrixDescriptor moved_by(uint32_t bytes, uint32_t times = 1) const {
    return {bits + uint64_t{bytes / 16} * times};
  }
};

// A lane's share of 16 x 64 sums, as wgmma leaves them in a warp. Element 4 j + 2 h + i is row 8 h + lane / 4 and
// column 8 j + 2 (lane % 4) + i.
using Piece = Packet<float, 32>;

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
template <int kPieces>
__device__ void pin(Piece (&sums)[kPieces]) {
#pragma unroll
  for (Piece& piece : sums) {
#pragma unroll
    for (float& sum : piece.values) asm volatile("" : "+f"(sum)::"memory");
  }
}

// An instruction names each of its up to 128 registers, and only a macro can write an operand list.
#define RINGLET_SUMS_4(s, i) "+f"((s)[i]), "+f"((s)[(i) + 1]), "+f"((s)[(i) + 2]), "+f"((s)[(i) + 3])
#define RINGLET_SUMS_8(s, i) RINGLET_SUMS_4(s, i), RINGLET_SUMS_4(s, (i) + 4)
#define RINGLET_PIECE(s) RINGLET_SUMS_8(s, 0), RINGLET_SUMS_8(s, 8), RINGLET_SUMS_8(s, 16), RINGLET_SUMS_8(s, 24)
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

// Starts sums += a b, where a is 64 x 16 and b is 16 x 64 kPieces, both bf16. Warp w of the warpgroup has rows 16 w to
// 16 w + 15. An operand is "transposed" if k is not its contiguous dimension. The three 1s keep the old sums and the
// signs of a and b.
template <int kTransposeA, int kTransposeB, int kPieces>
__device__ void wgmma(Piece (&sums)[kPieces], MatrixDescriptor a, MatrixDescriptor b) {
  if constexpr (kPieces == 1) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" RINGLET_FIRST_32
                 "}, %32, %33, 1, 1, 1, %34, %35;"
                 : RINGLET_PIECE(sums[0])
                 : "l"(a.bits), "l"(b.bits), "n"(kTransposeA), "n"(kTransposeB));
  } else if constexpr (kPieces == 2) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" RINGLET_FIRST_64
                 "}, %64, %65, 1, 1, 1, %66, %67;"
                 : RINGLET_PIECE(sums[0]), RINGLET_PIECE(sums[1])
                 : "l"(a.bits), "l"(b.bits), "n"(kTransposeA), "n"(kTransposeB));
  } else if constexpr (kPieces == 3) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n192k16.f32.bf16.bf16 {" RINGLET_FIRST_96
                 "}, %96, %97, 1, 1, 1, %98, %99;"
                 : RINGLET_PIECE(sums[0]), RINGLET_PIECE(sums[1]), RINGLET_PIECE(sums[2])
                 : "l"(a.bits), "l"(b.bits), "n"(kTransposeA), "n"(kTransposeB));
  } else {
    static_assert(kPieces == 4);
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {" RINGLET_FIRST_128
                 "}, %128, %129, 1, 1, 1, %130, %131;"
                 : RINGLET_PIECE(sums[0]), RINGLET_PIECE(sums[1]), RINGLET_PIECE(sums[2]), RINGLET_PIECE(sums[3])
                 : "l"(a.bits), "l"(b.bits), "n"(kTransposeA), "n"(kTransposeB));
  }
}

}  // namespace ringlet::cuda::hopper
