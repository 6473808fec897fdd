#include "kernels/cuda/runtime/gpu_backend.h"

#include <fmt/format.h>

#include <utility>

#include "kernels/cuda/runtime/check.h"
#include "kernels/cuda/runtime/tier.h"

namespace ringlet::cuda {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Ends a stream's capture even if what was being captured throws.
std::shared_ptr<CUgraph_st> record(cudaStream_t stream, const std::function<void()>& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  return {graph, cudaGraphDestroy};
}

}  // namespace

GpuBackend::GpuBackend(int index, const Device& device, Replace replace, bool urgent)
    : index_(index), device_(device), replace_(std::move(replace)) {
  use();
  int usual = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&usual, &highest), "cudaDeviceGetStreamPriorityRange");
  check(cudaStreamCreateWithPriority(&device_.stream, cudaStreamNonBlocking, urgent ? highest : usual),
        "cudaStreamCreateWithPriority");
  const View counters{allocate(kCounters * sizeof(unsigned)), DType::i32, 1, kCounters, kCounters};
  zero(counters);
  device_.counters = counters.row<unsigned>();
  families_ = {matmul_kernels(device_), conv_kernels(device_),        pool_kernels(device_),
               norm_kernels(device_),   elementwise_kernels(device_), reduce_kernels(device_),
               loss_kernels(device_),   optimizer_kernels(device_),   batch_kernels(device_)};
  if (replace_) replaced_ = replace_(device_, families_);
}

// This and release() cannot throw. They fail only after a fault that every other call reports as well.
GpuBackend::~GpuBackend() {
  if (cudaSetDevice(index_) != cudaSuccess) return;
  cudaStreamSynchronize(device_.stream);  // A copy may still be reading the pinned memory.
  families_ = {};                         // A library's plans must outlast their kernels, but not their stream.
  cudaStreamDestroy(device_.stream);
  cudaFree(device_.counters);
}

std::string GpuBackend::description() const {
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, index_), "cudaGetDeviceProperties");
  return fmt::format("{} (sm_{}{}, {} multiprocessors, {} MiB; {}){}", gpu.name, gpu.major, gpu.minor,
                     gpu.multiProcessorCount, gpu.totalGlobalMem / kMiB, to_string(device_.options), replaced_);
}

const Families& GpuBackend::families() const {
  use();
  return families_;
}

const Device& GpuBackend::use() const {
  check(cudaSetDevice(index_), "cudaSetDevice");
  return device_;
}

void* GpuBackend::allocate(int64_t bytes) {
  use();
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // Clears the error: the GPU is still usable.
    throw Error(fmt::format("out of memory on GPU {}: cudaMalloc was asked for {} MiB, and {} MiB are free", index_,
                            ceil_div(bytes, kMiB), free_bytes() / kMiB),
                Error::Cause::out_of_memory);
  }
  check(status, "cudaMalloc");
  return memory;
}

void GpuBackend::release(void* memory) noexcept {
  if (cudaSetDevice(index_) != cudaSuccess) return;
  cudaStreamSynchronize(device_.stream);  // A kernel may still be using the memory.
  cudaFree(memory);
}

std::shared_ptr<void> GpuBackend::allocate_on_host(int64_t bytes) {
  use();
  return allocate_pinned(bytes);
}

int64_t GpuBackend::free_bytes() const {
  use();
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return static_cast<int64_t>(free);
}

void GpuBackend::upload(const void* host, void* device, int64_t bytes) {
  if (posting_) return mail_.add(host, device, bytes);
  use();
  if (!pinned_) pinned_ = std::make_unique<PinnedRing>();
  pinned_->upload(host, device, bytes, device_.stream);
}

void GpuBackend::download(const void* device, void* host, int64_t bytes) {
  check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, use().stream), "cudaMemcpyAsync from the GPU");
  synchronize();
}

void GpuBackend::copy(View from, View to) {
  if (from.data == to.data) return;  // CUDA does not allow a copy's two sides to overlap.
  check(cudaMemcpyAsync(to.data, from.data, from.bytes(), cudaMemcpyDefault, use().stream), "cudaMemcpyAsync");
}

void GpuBackend::zero(View view) {
  check(cudaMemsetAsync(view.data, 0, view.bytes(), use().stream), "cudaMemsetAsync");
}

void GpuBackend::synchronize() { check(cudaStreamSynchronize(use().stream), "cudaStreamSynchronize"); }

Mark GpuBackend::mark() {
  use();
  const Event event = make_event();
  check(cudaEventRecord(event.get(), device_.stream), "cudaEventRecord");
  return event;
}

void GpuBackend::wait_for(const Mark& mark) {
  if (mark) check(cudaStreamWaitEvent(use().stream, static_cast<cudaEvent_t>(mark.get()), 0), "cudaStreamWaitEvent");
}

std::function<void()> GpuBackend::capture(const std::function<void()>& enqueue) {
  const Device& device = use();
  if (!mailbox_ || !mailbox_->takes(mail_)) mailbox_ = std::make_shared<Mailbox>(*this, mail_);
  const auto deliver_and_enqueue = [&] {
    mailbox_->deliver(device);
    enqueue();
  };
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, record(device.stream, deliver_and_enqueue).get(),
                             cudaGraphInstantiateFlagUseNodePriority),
        "cudaGraphInstantiate");
  return [this, mailbox = mailbox_, graph = std::shared_ptr<CUgraphExec_st>(instance, cudaGraphExecDestroy)] {
    mailbox->put(std::exchange(mail_, {}), use().stream);
    check(cudaGraphLaunch(graph.get(), device_.stream), "cudaGraphLaunch");
  };
}

void GpuBackend::post(const std::function<void()>& send) {
  posting_ = true;
  try {
    send();
  } catch (...) {
    posting_ = false;
    mail_ = {};
    throw;
  }
  posting_ = false;
}

}  // namespace ringlet::cuda
