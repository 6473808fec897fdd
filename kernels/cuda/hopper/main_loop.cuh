// The main loop of every product on Hopper. One block stays on each multiprocessor and takes task after task. In it, a
// producer warpgroup keeps a ring of stages in shared memory full, and a consumer warpgroup for each row of boxes in
// the tile multiplies straight out of that. They meet only at each stage's two barriers, so the next tile's boxes
// arrive while this one's sums are stored. The blocks of a cluster take turns to fetch, for all of them, the boxes they
// share. Meant to be bound by the tensor cores with the largest tiles, and by shared memory with the others.
#pragma once

#include "kernels/cuda/common/early_start.cuh"
#include "kernels/cuda/hopper/operands.cuh"
#include "kernels/cuda/hopper/schedule.h"
#include "kernels/cuda/hopper/split_sums.cuh"
#include "kernels/cuda/hopper/staging.cuh"

namespace ringlet::cuda::hopper {

constexpr int kProducers = 2;  // One thread for each operand, in warps of their own.
constexpr int kMaxSharedBytes = 227 * 1024;

// A block's shared memory, for tiles of kTall x kWide boxes.
template <int kTallBoxes, int kWideBoxes>
struct Block {
  static constexpr int kTall = kTallBoxes;
  static constexpr int kWide = kWideBoxes;
  static constexpr int kConsumerWarps = kTall * kWarpgroupWarps;
  static constexpr int kThreads = (kConsumerWarps + kWarpgroupWarps) * kWarpSize;

  // Three warpgroups start with 168 registers a thread, and four with 128: too few for the sums and an epilogue. So the
  // producers give some up.
  static constexpr bool kMovesRegisters = kTall > 1;
  static constexpr int kProducerRegisters = 56;
  static constexpr int kConsumerRegisters = kTall == 2 ? 224 : 152;

  // As many as fit. The barriers take up one more unit of the alignment.
  static constexpr int kStages =
      (kMaxSharedBytes - kConsumerWarps * sizeof(Slabs) - kSwizzleBytes) / ((kTall + kWide) * sizeof(Box));

  Box a[kStages][kTall];
  Box b[kStages][kWide];
  Slabs slabs[kConsumerWarps];
  Mbarrier filled[kStages];   // By both producers, and by their boxes from whichever block.
  Mbarrier emptied[kStages];  // By every consumer warp of the cluster.
};

// All that a launch is told. TMA reads the tensor maps in here where they lie, among the parameters.
template <class A, class B, class Output>
struct Product {
  A a;
  B b;
  Output output;
  Schedule schedule;
  SplitSums split_sums;
  int boxes_across;
};

// A place in the ring. Each lap is one phase of the barriers.
template <int kStages>
struct Cursor {
  int stage = 0;
  int parity = 0;

  __device__ void advance() {
    if (++stage < kStages) return;
    stage = 0;
    parity ^= 1;
  }
};

// Calls run(task) for each of this block's tasks.
template <class Run>
__device__ void for_each_task(const Schedule& schedule, Seat seat, const Run& run) {
#pragma unroll 1
  for (int job = seat.cluster; job < schedule.jobs(); job += schedule.clusters) run(schedule.task(job, seat));
}

// The one or two blocks of a cluster that need the same boxes of an operand.
struct Sharers {
  uint16_t multicast = 0;
  int turn = 0;  // This block fetches for both at the steps that have this parity.

  // The ranks of two differ in just this bit.
  __device__ Sharers(int count, int bit, int rank) {
    if (count == 1) return;
    multicast = 1 << rank | 1 << (rank ^ bit);
    turn = (rank & bit) != 0 ? 1 : 0;
  }

  __device__ bool fetches_at(int step) const { return multicast == 0 || (step & 1) == turn; }
};

// `edge` is where a task begins in this operand: at its top in A, at its left in B.
template <class Shared, int kStages, int kBoxes, class Side>
__device__ void produce(Shared& shared, Box (&ring)[kStages][kBoxes], const Side& operand, int Task::* edge,
                        const Schedule& schedule, Seat seat, Sharers sharers) {
  Cursor<kStages> at;
  for_each_task(schedule, seat, [&](const Task& task) {
    decltype(operand.lines(0)) lines[kBoxes];
#pragma unroll
    for (int i = 0; i < kBoxes; ++i) lines[i] = operand.lines(task.*edge + i);
#pragma unroll 1
    for (int step = task.first_step; step < task.end_step; ++step, at.advance()) {
      Mbarrier& filled = shared.filled[at.stage];
      shared.emptied[at.stage].wait(at.parity ^ 1);  // On the lap before this one.
      filled.arrive_expecting(kBoxes * sizeof(Box));
      if (sharers.fetches_at(step)) operand.load(lines, step, ring[at.stage], filled, sharers.multicast);
    }
  });

  // A block must not end while consumers in another have yet to arrive at its barriers.
#pragma unroll 1
  for (int i = 0; i < kStages; ++i, at.advance()) shared.emptied[at.stage].wait(at.parity ^ 1);
}

// Adds `steps` stages to the sums of this consumer's row of boxes.
template <class A, class B, class Shared>
__device__ void multiply(Shared& shared, int consumer, int cluster_blocks, int steps, Cursor<Shared::kStages>& at,
                         Piece (&sums)[Shared::kWide]) {
  const int lane = threadIdx.x % kWarpSize;
  const auto hand_back = [&](int stage) {
    if (lane < cluster_blocks) shared.emptied[stage].arrive_in(lane);
  };
  const MatrixDescriptor first_a = A::descriptor(&shared.a[0][consumer]);
  const MatrixDescriptor first_b = B::descriptor(shared.b[0]);

  // A step's products are queued before those of the step before are waited for, so the tensor cores never idle.
  // No task is empty. A loop that allowed for one can make ptxas wait for every product (its note C7515).
  int previous = -1;
  pin(sums);
#pragma unroll 1
  do {
    const MatrixDescriptor a = first_a.moved_by(sizeof(shared.a[0]), at.stage);
    const MatrixDescriptor b = first_b.moved_by(sizeof(shared.b[0]), at.stage);
    shared.filled[at.stage].wait(at.parity);
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < kBox; k += kWgmmaDepth) {
      wgmma<A::kTransposed, B::kTransposed>(sums, a.moved_by(k * A::kBytesPerK), b.moved_by(k * B::kBytesPerK));
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (previous >= 0) hand_back(previous);
    previous = at.stage;
    at.advance();
  } while (--steps > 0);
  wgmma_wait<0>();
  pin(sums);
  hand_back(previous);
}

template <class Shared, class A, class B, class Output>
__device__ void consume(Shared& shared, int warp, Seat seat, const Product<A, B, Output>& product) {
  constexpr int kWide = Shared::kWide;
  const Schedule& schedule = product.schedule;
  const Output& output = product.output;
  const SplitSums& split_sums = product.split_sums;
  Cursor<Shared::kStages> at;
  Stager stager(shared.slabs[warp]);

  for_each_task(schedule, seat, [&](const Task& task) {
    Piece sums[kWide];
#pragma unroll
    for (int i = 0; i < kWide; ++i) sums[i] = task.split == 0 ? output.start(task.left + i) : Piece{};
    multiply<A, B>(shared, warp / kWarpgroupWarps, schedule.cluster.area(), task.end_step - task.first_step, at, sums);

    const int top = task.top * kBox + warp * kPieceRows;
    const int pieces = min(kWide, product.boxes_across - task.left);
    if (top >= output.rows()) return;
    if (schedule.splits.value() == 1) {
#pragma unroll
      for (int i = 0; i < kWide; ++i) {
        if (i < pieces) output.finish(sums[i], top, task.left + i, stager);
      }
      return;
    }

    const int first = split_sums.piece_at(top, task.left);
#pragma unroll
    for (int i = 0; i < kWide; ++i) {
      if (i < pieces) split_sums.write(sums[i], first + i, task.split);
    }
    const unsigned complete = split_sums.arrive(first, pieces, task.split, warp * kWide);
#pragma unroll 1
    for (int i = 0; i < pieces; ++i) {
      if ((complete >> i & 1) != 0) output.finish(split_sums.total(first + i), top, task.left + i, stager);
    }
  });
  Stager::drain();
}

template <class Shared, class A, class B, class Output>
__global__ void __launch_bounds__(Shared::kThreads, 1)
    wgmma_gemm_kernel(const __grid_constant__ Product<A, B, Output> product) {
  extern __shared__ Box memory[];
  auto& shared = *reinterpret_cast<Shared*>(memory);
  const Schedule& schedule = product.schedule;
  const Rectangle cluster = schedule.cluster;
  const Seat seat = schedule.seat(blockIdx.x);

  // Through a shuffle, so that the compiler knows it to be the same in every lane and keeps descriptors once a warp.
  const int warp = __shfl_sync(~0U, threadIdx.x / kWarpSize, 0);
  if (warp == 0 && elect_one()) {
    prefetch(product.a.source.map());
    prefetch(product.b.source.map());
    for (Mbarrier& barrier : shared.filled) barrier.init(kProducers);
    for (Mbarrier& barrier : shared.emptied) barrier.init(Shared::kConsumerWarps * cluster.area());
    fence_async_proxy();
  }
  __syncwarp();
  publish_barriers();
  follow_previous_kernel();

  if (warp < Shared::kConsumerWarps) {
    if constexpr (Shared::kMovesRegisters) take_registers<Shared::kConsumerRegisters>();
    consume(shared, warp, seat, product);
  } else {
    if constexpr (Shared::kMovesRegisters) give_up_registers<Shared::kProducerRegisters>();
    if (warp == Shared::kConsumerWarps && elect_one()) {
      const Sharers side_by_side(cluster.wide, cluster.tall, seat.rank);
      produce(shared, shared.a, product.a, &Task::top, schedule, seat, side_by_side);
    }
    if (warp == Shared::kConsumerWarps + 1 && elect_one()) {
      const Sharers one_above_another(cluster.tall, 1, seat.rank);
      produce(shared, shared.b, product.b, &Task::left, schedule, seat, one_above_another);
    }
  }
}

}  // namespace ringlet::cuda::hopper
