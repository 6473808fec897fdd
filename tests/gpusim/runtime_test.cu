// The stand-in for the CUDA runtime is as strict as the real one. Runs on two GPUs of each architecture.
#include <gtest/gtest.h>

#include <cstring>
#include <thread>

#include "tests/gpusim/device_array.h"

namespace {

__global__ void set(int* place, int value) { *place = value; }
__global__ void add(int* place, int value) { *place += value; }
__global__ void __launch_bounds__(64) bounded() {}

__global__ void many_registers(float* values) {
  float kept[100];
  for (int i = 0; i < 100; ++i) kept[i] = static_cast<volatile float*>(values)[i];
  for (int i = 0; i < 100; ++i) static_cast<volatile float*>(values)[i] = kept[99 - i];
}

class Runtime : public testing::Test {
 protected:
  Runtime() {
    cudaSetDevice(0);
    cudaGetDeviceProperties(&device_, 0);
    cudaStreamCreateWithFlags(&first_, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second_, cudaStreamNonBlocking);
    cudaEventCreate(&event_);
    cudaMallocHost(&pinned_, 2 * sizeof(int));
    pinned_[0] = pinned_[1] = 0;
    cudaGetLastError();
  }

  ~Runtime() override { cudaFreeHost(pinned_); }

  void link(cudaStream_t from, cudaStream_t to) {
    EXPECT_EQ(cudaEventRecord(event_, from), cudaSuccess);
    EXPECT_EQ(cudaStreamWaitEvent(to, event_), cudaSuccess);
  }

  // What `call` returns during a capture, which it must spoil.
  template <class Call>
  cudaError_t during_capture(cudaStream_t stream, const Call& call) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    const cudaError_t error = call();
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph_), cudaErrorStreamCaptureInvalidated);
    return error;
  }

  cudaDeviceProp device_{};
  cudaStream_t first_ = nullptr;
  cudaStream_t second_ = nullptr;
  cudaEvent_t event_ = nullptr;
  cudaGraph_t graph_ = nullptr;
  int* pinned_ = nullptr;
};

TEST_F(Runtime, RefusesLaunchesBeyondTheLimits) {
  for (const auto& [grid, block] : {std::pair<dim3, dim3>(1, 1025), {1, {1, 1, 65}}, {0, 1}, {{1, 65536}, 1}}) {
    set<<<grid, block>>>(pinned_, 1);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  }
  bounded<<<1, 65>>>();
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_EQ(pinned_[0], 0);
}

TEST_F(Runtime, RefusesABlockThatNeedsTooManyRegisters) {
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, many_registers);
  ASSERT_GE(attributes.numRegs, 100);
  many_registers<<<1, 1024>>>(nullptr);
  EXPECT_EQ(cudaGetLastError(), cudaErrorLaunchOutOfResources);
  int blocks = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, many_registers, 256, 0);
  EXPECT_EQ(blocks, 2);
}

TEST_F(Runtime, MoreSharedMemoryNeedsOptingInAndHasALimit) {
  const int limit = 1024 * (device_.major == 7 ? 64 : device_.major == 9 ? 227 : device_.minor == 9 ? 99 : 163);
  add<<<1, 1, 48 * 1024 + 1>>>(pinned_, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, limit + 1), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, limit), cudaSuccess);
  add<<<1, 1, limit>>>(pinned_, 2);
  cudaDeviceSynchronize();
  EXPECT_EQ(pinned_[0], 2);
}

TEST_F(Runtime, OnlyHopperHasClustersAndTheyMustFillTheGrid) {
  cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config{.gridDim = 4, .blockDim = 1, .attrs = &cluster, .numAttrs = 1};
  EXPECT_EQ(cudaLaunchKernelEx(&config, bounded) == cudaSuccess, device_.major == 9);
  config.gridDim = 3;
  EXPECT_EQ(cudaLaunchKernelEx(&config, bounded), cudaErrorInvalidClusterSize);
}

TEST_F(Runtime, DevicesAreDistinct) {
  cudaDeviceProp other;
  ASSERT_EQ(cudaGetDeviceProperties(&other, 1), cudaSuccess);
  EXPECT_NE(std::memcmp(&other.uuid, &device_.uuid, sizeof other.uuid), 0);
  EXPECT_EQ(cudaSetDevice(2), cudaErrorInvalidDevice);

  const DeviceArray<int> on_first(1);
  cudaSetDevice(1);
  set<<<1, 1, 0, first_>>>(pinned_, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidResourceHandle);
  const auto use_other_device = [&] {
    set<<<1, 1>>>(on_first.data(), 1);
    cudaDeviceSynchronize();
  };
  EXPECT_DEATH(use_other_device(), "on device 0, by a kernel on device 1");
}

TEST_F(Runtime, RefusesBadCopiesAndFrees) {
  const DeviceArray<int> values(4);
  int host[5] = {};
  EXPECT_EQ(cudaMemcpy(values.data(), host, sizeof host, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpy(host, values.data(), 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemset(host, 0, 4), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFree(values.data() + 1), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFree(pinned_), cudaErrorInvalidValue);
  void* huge = nullptr;
  EXPECT_EQ(cudaMalloc(&huge, device_.totalGlobalMem), cudaErrorMemoryAllocation);
}

TEST_F(Runtime, UnwrittenMemoryReachesTheHostAsNan) { EXPECT_TRUE(std::isnan(DeviceArray<float>(1).to_host()[0])); }

TEST_F(Runtime, OnlyWorkThatTheHostWaitsForRuns) {
  set<<<1, 1, 0, first_>>>(pinned_, 1);
  set<<<1, 1, 0, second_>>>(pinned_ + 1, 2);
  cudaEventRecord(event_, second_);
  set<<<1, 1, 0, second_>>>(pinned_ + 1, 3);
  cudaStreamSynchronize(nullptr);
  EXPECT_EQ(pinned_[1], 0);
  cudaEventSynchronize(event_);
  EXPECT_EQ(pinned_[0], 0);
  EXPECT_EQ(pinned_[1], 2);
  EXPECT_EQ(cudaStreamQuery(first_), cudaErrorNotReady);
  EXPECT_EQ(cudaStreamQuery(first_), cudaSuccess);
  EXPECT_EQ(pinned_[0], 1);
}

TEST_F(Runtime, TheDefaultStreamAndBlockingStreamsWaitForEachOther) {
  cudaStream_t blocking;
  cudaStreamCreate(&blocking);
  set<<<1, 1, 0, blocking>>>(pinned_, 1);
  add<<<1, 1>>>(pinned_, 2);
  add<<<1, 1, 0, blocking>>>(pinned_, 4);
  cudaStreamSynchronize(blocking);
  EXPECT_EQ(pinned_[0], 7);
}

TEST_F(Runtime, APinnedSourceIsReadLateAndAPageableOneAtOnce) {
  const DeviceArray<int> values(2);
  int pageable = pinned_[0] = 1;
  cudaMemcpyAsync(values.data(), pinned_, sizeof(int), cudaMemcpyHostToDevice, first_);
  cudaMemcpyAsync(values.data() + 1, &pageable, sizeof(int), cudaMemcpyHostToDevice, first_);
  pageable = pinned_[0] = 2;
  EXPECT_EQ(values.to_host(), (std::vector{2, 1}));
}

TEST_F(Runtime, AMemsetDoesNotOrderANonBlockingStream) {
  const auto race = [&] {
    const DeviceArray<int> value(1);
    cudaMemset(value.data(), 0, sizeof(int));
    set<<<1, 1, 0, first_>>>(value.data(), 1);
  };
  EXPECT_DEATH(race(), "race between streams");
}

TEST_F(Runtime, LongQueuesKeepTheirOrder) {
  for (int step = 0; step < 3000; ++step) {
    add<<<1, 1, 0, step % 2 == 0 ? first_ : second_>>>(pinned_, 1);
    link(step % 2 == 0 ? first_ : second_, step % 2 == 0 ? second_ : first_);
  }
  cudaStreamSynchronize(first_);
  EXPECT_EQ(pinned_[0], 3000);
}

TEST_F(Runtime, AHostFunctionRunsInOrderAndMayNotCallCuda) {
  set<<<1, 1, 0, first_>>>(pinned_, 1);
  const cudaHostFn_t function = [](void* data) {
    int* values = static_cast<int*>(data);
    values[1] = values[0] + cudaDeviceSynchronize();
  };
  cudaLaunchHostFunc(first_, function, pinned_);
  cudaStreamSynchronize(first_);
  EXPECT_EQ(pinned_[1], 1 + cudaErrorNotPermitted);
}

TEST_F(Runtime, AGraphReplaysItsBranchesWithTheArgumentsOfItsCapture) {
  ASSERT_EQ(cudaStreamBeginCapture(first_, cudaStreamCaptureModeGlobal), cudaSuccess);
  link(first_, second_);
  add<<<1, 1, 0, first_>>>(pinned_, 1);
  add<<<1, 1, 0, second_>>>(pinned_ + 1, 10);
  link(second_, first_);
  ASSERT_EQ(cudaStreamEndCapture(first_, &graph_), cudaSuccess);
  size_t nodes = 0;
  cudaGraphGetNodes(graph_, nullptr, &nodes);
  EXPECT_EQ(nodes, 2);

  cudaGraphExec_t executable;
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph_), cudaSuccess);
  cudaGraphDestroy(graph_);
  for (cudaStream_t stream : {first_, second_, first_}) cudaGraphLaunch(executable, stream);
  cudaGraphExecDestroy(executable);
  cudaDeviceSynchronize();
  EXPECT_EQ(pinned_[0], 3);
  EXPECT_EQ(pinned_[1], 30);
}

TEST_F(Runtime, ACaptureRefusesWhatAGraphCannotReplay) {
  void* memory = nullptr;
  const cudaError_t unsupported = cudaErrorStreamCaptureUnsupported;
  EXPECT_EQ(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal), unsupported);
  EXPECT_EQ(during_capture(first_, [&] { return cudaMalloc(&memory, 4); }), unsupported);
  EXPECT_EQ(during_capture(first_, [&] { return cudaStreamSynchronize(first_); }), unsupported);
  EXPECT_EQ(during_capture(first_, cudaDeviceSynchronize), unsupported);
  const auto allocate_in_another_thread = [&] {
    cudaError_t error = cudaSuccess;
    std::thread([&] { error = cudaMalloc(&memory, 4); }).join();
    return error;
  };
  EXPECT_EQ(during_capture(first_, allocate_in_another_thread), unsupported);

  cudaEventRecord(event_, second_);
  EXPECT_EQ(during_capture(first_, [&] { return cudaStreamWaitEvent(first_, event_); }),
            cudaErrorStreamCaptureIsolation);
  const auto wait_for_captured_event = [&] {
    cudaEventRecord(event_, first_);
    return cudaEventSynchronize(event_);
  };
  EXPECT_EQ(during_capture(first_, wait_for_captured_event), cudaErrorCapturedEvent);
  cudaStream_t blocking;
  cudaStreamCreate(&blocking);
  EXPECT_EQ(during_capture(blocking, [&] { return cudaMemset(pinned_, 0, 4); }), cudaErrorStreamCaptureImplicit);
}

TEST_F(Runtime, ACaptureMustJoinItsStreams) {
  cudaStreamBeginCapture(first_, cudaStreamCaptureModeGlobal);
  link(first_, second_);
  set<<<1, 1, 0, second_>>>(pinned_, 1);
  EXPECT_EQ(cudaStreamEndCapture(first_, &graph_), cudaErrorStreamCaptureUnjoined);
  EXPECT_EQ(cudaStreamSynchronize(second_), cudaSuccess);
  EXPECT_EQ(pinned_[0], 0);
}

}  // namespace
