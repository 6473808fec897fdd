#include "kernels/cuda/backend.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/cuda/check.h"
#include "kernels/cuda/launch.h"

namespace ringlet {
namespace cuda {
namespace {

constexpr int64_t kMiB = 1 << 20;

cudaDeviceProp properties_of(int index) {
  const GpuSearch search = find_gpus();
  if (search.gpus.empty()) throw Error(search.why_none);
  if (index < 0 || index >= std::ssize(search.gpus)) {
    throw Error(fmt::format("there is no GPU {}: this process sees {}", index, search.gpus.size()));
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  return properties;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int index, int multiprocessors) : index_(index), device_{.multiprocessors = multiprocessors} {
    const cudaDeviceProp gpu = properties_of(index);
    description_ = fmt::format("{} (sm_{}{}, {} multiprocessors, {} MiB)", gpu.name, gpu.major, gpu.minor,
                               gpu.multiProcessorCount, gpu.totalGlobalMem / kMiB);
    use();
    check(cudaStreamCreateWithFlags(&device_.stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  }

  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;

  // This and release() cannot throw. They fail only after a fault that every other call reports as well.
  ~CudaBackend() override {
    if (cudaSetDevice(index_) == cudaSuccess) cudaStreamDestroy(device_.stream);
  }

  std::string description() const override { return description_; }

  void* allocate(int64_t bytes) override {
    use();
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) throw out_of_memory(bytes);
    check(status, "cudaMalloc");
    return memory;
  }

  void release(void* memory) noexcept override {
    if (cudaSetDevice(index_) != cudaSuccess) return;
    cudaStreamSynchronize(device_.stream);  // A kernel may still be using the memory.
    cudaFree(memory);
  }

  void upload(const void* host, void* device, int64_t bytes) override {
    check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, use().stream), "cudaMemcpyAsync to the GPU");
    synchronize();
  }

  void download(const void* device, void* host, int64_t bytes) override {
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, use().stream), "cudaMemcpyAsync from the GPU");
    synchronize();
  }

  void copy(View from, View to) override {
    if (from.data == to.data) return;  // CUDA does not allow a copy's two sides to overlap.
    check(cudaMemcpyAsync(to.data, from.data, from.bytes(), cudaMemcpyDeviceToDevice, use().stream),
          "cudaMemcpyAsync within the GPU");
  }

  void zero(View view) override { check(cudaMemsetAsync(view.data, 0, view.bytes(), use().stream), "cudaMemsetAsync"); }
  void synchronize() override { check(cudaStreamSynchronize(use().stream), "cudaStreamSynchronize"); }
  void* stream() const override { return use().stream; }

  int64_t matmul_bytes(const Matmul& matmul) const override { return cuda::matmul_bytes(device_, matmul); }
  void matmul(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) override {
    cuda::matmul(use(), matmul, a, b, bias, c, workspace);
  }

  ConvBytes conv_bytes(const Conv& conv) const override { return cuda::conv_bytes(device_, conv); }
  void conv_forward(const Conv& conv, const ConvViews& views, void* workspace) override {
    cuda::conv_forward(use(), conv, views, workspace);
  }
  void conv_backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                     void* workspace) override {
    cuda::conv_backward(use(), conv, views, gradients, workspace);
  }

  void max_pool_forward(const MaxPool& pool, View x, View y, View winners) override {
    cuda::max_pool_forward(use(), pool, x, y, winners);
  }
  void max_pool_backward(const MaxPool& pool, View dy, View winners, Slot dx) override {
    cuda::max_pool_backward(use(), pool, dy, winners, {}, dx);
  }
  void avg_pool_forward(const AvgPool& pool, View x, View y) override { cuda::avg_pool_forward(use(), pool, x, y); }
  void avg_pool_backward(const AvgPool& pool, View dy, Slot dx) override {
    cuda::avg_pool_backward(use(), pool, dy, dx);
  }

  void add(View a, View b, View sum) override { cuda::add(use(), a, b, sum); }
  void bias_act(View x, View bias, Act act, View y) override { cuda::bias_act(use(), x, bias, act, y); }
  void relu_backward(View y, View dy, Slot dx) override { cuda::relu_backward(use(), y, dy, dx); }
  void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) override {
    cuda::dropout(use(), dropout, state, x, y);
  }

  int64_t reduction_bytes(View x) const override {
    return std::max({column_sums_bytes(device_, x), sum_squares_bytes(device_, x), cross_entropy_bytes(x)});
  }
  void column_sums(View x, Slot sums, void* workspace) override { cuda::column_sums(use(), x, sums, workspace); }
  void sum_squares(View x, Slot sum, void* workspace) override { cuda::sum_squares(use(), x, sum, workspace); }
  void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* workspace) override {
    cuda::cross_entropy_forward(use(), batch, loss, metrics, workspace);
  }
  void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) override {
    cuda::cross_entropy_backward(use(), batch, dloss, dlogits);
  }

  void prepare_batch(const PrepareBatch& batch, View bytes, View images) override {
    cuda::prepare_batch(use(), batch, bytes, images);
  }

  void sgd(const Sgd& sgd, const Update& update, View velocity) override { cuda::sgd(use(), sgd, update, velocity); }
  void adam(const Adam& adam, const Update& update, View m, View v) override { cuda::adam(use(), adam, update, m, v); }

 private:
  // The current GPU belongs to the calling thread, which may have used another back end since its last call here.
  const Device& use() const {
    check(cudaSetDevice(index_), "cudaSetDevice");
    return device_;
  }

  Error out_of_memory(int64_t bytes) const {
    cudaGetLastError();  // Clears the error: the GPU is still usable.
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return Error(
        fmt::format("out of memory on GPU {}: cudaMalloc was asked for {} MiB, and {} of {} MiB are free; "
                    "use a smaller batch or more GPUs",
                    index_, ceil_div(bytes, kMiB), free / kMiB, total / kMiB));
  }

  int index_;
  Device device_;
  std::string description_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(int index, int multiprocessors) {
  return std::make_shared<CudaBackend>(index, multiprocessors);
}

}  // namespace cuda

std::shared_ptr<Backend> make_cuda_backend(int index) {
  return cuda::make_backend(index, cuda::properties_of(index).multiProcessorCount);
}

}  // namespace ringlet
