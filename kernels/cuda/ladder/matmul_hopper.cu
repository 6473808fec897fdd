// Hopper's three ideas, one at a time. A block has 128 x 128 of c. Each of its two warpgroups, of four warps, takes 64
// rows of that, and goes along k in steps of 64. The factors lie in shared memory as boxes of 64 x 64 values of bf16.
#include "kernels/cuda/hopper/operands.cuh"
#include "kernels/cuda/ladder/grid.cuh"

namespace ringlet::cuda::ladder {
namespace {

using namespace hopper;
using Bits = uint16_t;  // Of a bf16, which is only moved here.

constexpr int kBoxes = 2;  // Along each side of a block's tile.
constexpr int kSide = kBoxes * kBox;
constexpr int kWarpgroup = kWarpgroupWarps * kWarpSize;
constexpr int kConsumers = kBoxes * kWarpgroup;

using Sums = Piece[kBoxes];

// One step's share of the factors: a box for each warpgroup, and a row of boxes for both.
struct Stage {
  Box a[kBoxes];
  Box b[kBoxes];
};

// sums += the warpgroup's box of a times the boxes of b. wgmma reads both straight from shared memory, and is only told
// where they lie. It runs by itself, so the sums and the stage may not be touched until the wait.
__device__ void multiply(const Stage& stage, Sums& sums) {
  using A = Operand<Dense, Sum::along_rows>;
  using B = Operand<Dense, Sum::down_columns>;
  const MatrixDescriptor a = A::descriptor(&stage.a[threadIdx.x / kWarpgroup]);
  const MatrixDescriptor b = B::descriptor(stage.b);
  pin(sums);
  wgmma_fence();
#pragma unroll
  for (int k = 0; k < kBox; k += kWgmmaDepth) {
    wgmma<A::kTransposed, B::kTransposed>(sums, a.moved_by(k * A::kBytesPerK), b.moved_by(k * B::kBytesPerK));
  }
  wgmma_commit();
  wgmma_wait<0>();
  pin(sums);
}

// A warp has 16 rows, in fragments of 16 x 8 like those of mma.sync.
__device__ void store(const Sums& sums, Grid<Bits> c) {
  const int lane = threadIdx.x % kWarpSize;
  const int row = blockIdx.x * kSide + threadIdx.x / kWarpSize * kPieceRows + lane / 4;
#pragma unroll
  for (int across = 0; across < kSide; across += 8) {
    const float* fragment = &sums[across / kBox].values[across % kBox / 2];
    const int col = blockIdx.y * kSide + across + lane % 4 * 2;
    c.store(row, col, __floats2bfloat162_rn(fragment[0], fragment[1]));
    c.store(row + 8, col, __floats2bfloat162_rn(fragment[2], fragment[3]));
  }
}

// First, wgmma alone. The threads still copy the boxes, in runs of 16 bytes. wgmma wants them swizzled: run r of row i
// lies in place r ^ (i % 8), which spreads a column over all banks without padding.
__device__ void copy_box(Grid<Bits> from, int top, int left, Box& to) {
  constexpr int kRun = 8;
  for (int i = threadIdx.x; i < kBox * kBox / kRun; i += kConsumers) {
    const int row = i / (kBox / kRun);
    const int run = i % (kBox / kRun);
    *reinterpret_cast<uint4*>(&to.elements[row][(run ^ row % 8) * kRun]) =
        from.load<uint4>(top + row, left + run * kRun);
  }
}

__global__ void __launch_bounds__(kConsumers) warpgroups_kernel(Grid<Bits> a, Grid<Bits> b, Grid<Bits> c) {
  __shared__ Stage stage;
  Sums sums = {};
  for (int first = 0; first < b.rows; first += kBox) {
    for (int i = 0; i < kBoxes; ++i) {
      copy_box(a, blockIdx.x * kSide + i * kBox, first, stage.a[i]);
      copy_box(b, first, blockIdx.y * kSide + i * kBox, stage.b[i]);
    }
    fence_async_proxy();
    __syncthreads();
    multiply(stage, sums);
    __syncthreads();
  }
  store(sums, c);
}

// Then TMA. One thread asks for whole boxes, and the copy engine does the addresses, the edges and the swizzle. It
// counts the bytes that have landed in an mbarrier, on which the others wait.
struct Factors {
  CUtensorMap a;
  CUtensorMap b;
  int steps;

  Factors(View a, View b)
      : a(tiled_map(a, DType::bf16, 1)), b(tiled_map(b, DType::bf16, 1)), steps(boxes_for(b.rows)) {}

  __device__ void fetch(int step, Stage& stage, Mbarrier& filled) const {
    filled.arrive_expecting(sizeof(Stage));
    for (int i = 0; i < kBoxes; ++i) {
      tma_load_tiled(a, step * kBox, 0, blockIdx.x * kSide + i * kBox, {&stage.a[i], filled});
      tma_load_tiled(b, blockIdx.y * kSide + i * kBox, 0, step * kBox, {&stage.b[i], filled});
    }
  }
};

__global__ void __launch_bounds__(kConsumers) tma_kernel(const __grid_constant__ Factors factors, Grid<Bits> c) {
  __shared__ Stage stage;
  __shared__ Mbarrier filled;
  if (threadIdx.x == 0) {
    filled.init(1);
    fence_async_proxy();
  }
  __syncthreads();

  Sums sums = {};
  for (int step = 0; step < factors.steps; ++step) {
    if (threadIdx.x == 0) factors.fetch(step, stage, filled);
    filled.wait(step % 2);
    multiply(stage, sums);
    __syncthreads();
  }
  store(sums, c);
}

// Last, a producer and consumers. So far copies and products have taken turns. Now an extra warp fetches ahead into a
// ring of stages, and no barrier holds up the whole block: a stage is filled, multiplied, and handed back.
constexpr int kStages = 4;

struct Ring {
  Stage stages[kStages];
  Mbarrier filled[kStages];
  Mbarrier emptied[kStages];
};

__global__ void __launch_bounds__(kConsumers + kWarpSize)
    producer_kernel(const __grid_constant__ Factors factors, Grid<Bits> c) {
  extern __shared__ Ring memory[];
  Ring& ring = *memory;
  if (threadIdx.x < kStages) {
    ring.filled[threadIdx.x].init(1);
    ring.emptied[threadIdx.x].init(kConsumers / kWarpSize);
    fence_async_proxy();
  }
  __syncthreads();

  if (threadIdx.x == kConsumers) {
    for (int step = 0; step < factors.steps; ++step) {
      const int at = step % kStages;
      ring.emptied[at].wait(step / kStages % 2 ^ 1);  // On the lap before this one.
      factors.fetch(step, ring.stages[at], ring.filled[at]);
    }
  } else if (threadIdx.x < kConsumers) {
    Sums sums = {};
    for (int step = 0; step < factors.steps; ++step) {
      const int at = step % kStages;
      ring.filled[at].wait(step / kStages % 2);
      multiply(ring.stages[at], sums);
      if (threadIdx.x % kWarpSize == 0) ring.emptied[at].arrive_in(0);
    }
    store(sums, c);
  }
}

}  // namespace

const Kernel kWarpgroups{[](const Device& device, View a, View b, View c) {
  launch_product(device, warpgroups_kernel, kSide, kConsumers, a, b, c);
}};

const Kernel kTma{[](const Device& device, View a, View b, View c) {
  tma_kernel<<<blocks_over(c, kSide), kConsumers, 0, device.stream>>>(Factors(a, b), Grid<Bits>(c));
  check_launch("the ladder's matmul");
}};

const Kernel kProducer{[](const Device& device, View a, View b, View c) {
  check(cudaFuncSetAttribute(producer_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Ring)),
        "asking for shared memory");
  producer_kernel<<<blocks_over(c, kSide), kConsumers + kWarpSize, sizeof(Ring), device.stream>>>(Factors(a, b),
                                                                                                  Grid<Bits>(c));
  check_launch("the ladder's matmul");
}};

}  // namespace ringlet::cuda::ladder
