// The main loop of every product on Hopper. One block stays on each multiprocessor and takes task after task. In it, a
// producer warpgroup keeps a ring of stages in shared memory full, and two consumer warpgroups multiply straight out of
// that. They meet only at each stage's two barriers, so the next tile's boxes arrive while this one's sums are stored.
// Meant to be bound by the tensor cores with tiles four boxes wide, and by L2 with narrower ones.
#pragma once

#include "kernels/cuda/hopper/operands.cuh"
#include "kernels/cuda/hopper/output.cuh"
#include "kernels/cuda/hopper/schedule.h"

namespace ringlet::cuda::hopper {

constexpr int kProducers = 2;  // One thread for each operand, in warps of their own.
constexpr int kThreads = (1 + kConsumers) * kWarpgroupThreads;
constexpr int kConsumerWarps = kConsumers * kWarpgroupThreads / kWarpSize;

// Each thread starts with 168 registers, too few for 128 sums and the epilogue. So the producers give some up.
constexpr int kProducerRegisters = 56;
constexpr int kConsumerRegisters = 224;

constexpr int kRingBoxes = 25;  // 200 of the 227 KiB that a block can have.

template <int kWidth>
struct Shared {
  static constexpr int kStages = kRingBoxes / (kConsumers + kWidth);

  Box a[kStages][kConsumers];
  Box b[kStages][kWidth];
  OutputStrip strips[kConsumerWarps];
  Mbarrier filled[kStages];   // By both producers and their boxes.
  Mbarrier emptied[kStages];  // By every consumer warp.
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

// `edge` is where a task begins in this operand: at its top in A, at its left in B.
template <int kWidth, int kStages, int kBoxes, class Side>
__device__ void produce(Shared<kWidth>& shared, Box (&ring)[kStages][kBoxes], const Side& operand, int Task::* edge,
                        const Schedule& schedule) {
  Cursor<kStages> at;
  for (int index = blockIdx.x; index < schedule.tasks(); index += gridDim.x) {
    const Task task = schedule.task(index);
#pragma unroll 1
    for (int step = task.first_step; step < task.end_step; ++step, at.advance()) {
      Mbarrier& filled = shared.filled[at.stage];
      shared.emptied[at.stage].wait(at.parity ^ 1);  // On the lap before this one.
      filled.arrive_expecting(kBoxes * sizeof(Box));
      for (int i = 0; i < kBoxes; ++i) operand.load(task.*edge + i, step, ring[at.stage][i], filled);
    }
  }
}

template <int kWidth, class A, class B>
__device__ void consume(Shared<kWidth>& shared, int warp, const Schedule& schedule, const Output& output) {
  const int consumer = warp * kWarpSize / kWarpgroupThreads;
  const auto hand_back = [&](int stage) {
    if (threadIdx.x % kWarpSize == 0) shared.emptied[stage].arrive();
  };

  Cursor<Shared<kWidth>::kStages> at;
  for (int index = blockIdx.x; index < schedule.tasks(); index += gridDim.x) {
    const Task task = schedule.task(index);
    float sums[kWidth * kBox * kBox / kWarpgroupThreads] = {};
    pin(sums);

    // A step's products are queued before those of the step before are waited for, so the tensor cores never idle.
    int previous = 0;
#pragma unroll 1
    for (int step = task.first_step; step < task.end_step; ++step, at.advance()) {
      const Box* const a = &shared.a[at.stage][consumer];
      const Box* const b = shared.b[at.stage];
      shared.filled[at.stage].wait(at.parity);
      wgmma_fence();
#pragma unroll
      for (int k = 0; k < kBox; k += kWgmmaDepth) {
        wgmma<A::kTransposed, B::kTransposed>(sums, A::descriptor(a, k), B::descriptor(b, k));
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > task.first_step) hand_back(previous);
      previous = at.stage;
    }
    wgmma_wait<0>();
    pin(sums);
    hand_back(previous);

    output.store(sums, task.split, task.top * kBox + warp * kStripRows, task.left * kBox, shared.strips[warp]);
  }
}

// TMA reads the tensor maps inside `a` and `b` where they lie, among the parameters; __grid_constant__ forbids a copy.
template <int kWidth, class A, class B>
__global__ void __launch_bounds__(kThreads, 1)
    wgmma_gemm_kernel(const __grid_constant__ A a, const __grid_constant__ B b, Schedule schedule,
                      const __grid_constant__ Output output) {
  extern __shared__ Box memory[];
  auto& shared = *reinterpret_cast<Shared<kWidth>*>(memory);
  if (threadIdx.x == 0) {
    for (Mbarrier& barrier : shared.filled) barrier.init(kProducers);
    for (Mbarrier& barrier : shared.emptied) barrier.init(kConsumerWarps);
    fence_async_proxy();
  }
  __syncthreads();

  // Through a shuffle, so that the compiler knows it to be the same in every lane and keeps descriptors once a warp.
  const int warp = __shfl_sync(~0U, threadIdx.x / kWarpSize, 0);
  if (warp < kConsumerWarps) {
    take_registers<kConsumerRegisters>();
    consume<kWidth, A, B>(shared, warp, schedule, output);
  } else {
    give_up_registers<kProducerRegisters>();
    if (warp == kConsumerWarps && elect_one()) produce(shared, shared.a, a, &Task::top, schedule);
    if (warp == kConsumerWarps + 1 && elect_one()) produce(shared, shared.b, b, &Task::left, schedule);
  }
}

}  // namespace ringlet::cuda::hopper
