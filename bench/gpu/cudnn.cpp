// cuDNN on dense tensors in one layout, with the fastest of its algorithms for each convolution.
#include <benchmark/benchmark.h>

#include <limits>

#include "bench/gpu/cudnn_objects.h"
#include "bench/gpu/libraries.h"

namespace ringlet::bench {
namespace {

using cases::Arguments;

constexpr float kOne = 1;
constexpr float kZero = 0;
constexpr size_t kMaxWorkspace = size_t{2} << 30;

// One pass of a convolution, which cuDNN offers by several numbered algorithms.
struct Pass {
  int algorithms;
  std::function<cudnnStatus_t(int algorithm, size_t* bytes)> workspace_size;
  std::function<cudnnStatus_t(int algorithm, void* workspace, size_t bytes)> run;
};

Task in_order(std::vector<Task> tasks) {
  return [tasks = std::move(tasks)] {
    for (const Task& task : tasks) task();
  };
}

// Builds the Peer for one case.
class Builder {
 public:
  Builder(Backend& backend, Handle handle, cudnnTensorFormat_t format, const Arguments& args)
      : backend_(backend), handle_(std::move(handle)), format_(format), args_(args) {}

  Peer conv(const Conv& conv);
  Peer pool(cudnnPoolingMode_t mode, const Window& window, const Images& in);

 private:
  DenseTensor tensor(const Images& shape) const { return {backend_, format_, shape}; }
  DenseTensor input(const std::string& name, const Images& shape) const;
  DenseTensor output(const std::string& name, const Images& shape);
  Task fastest(const Pass& pass) const;
  Task pool_forward(const Pooling& pooling, const DenseTensor& x, const DenseTensor& y) const;
  Peer peer(std::vector<Task> tasks) const { return {in_order(std::move(tasks)), in_order(deliveries_)}; }

  Backend& backend_;
  Handle handle_;
  cudnnTensorFormat_t format_;
  const Arguments& args_;
  std::vector<Task> deliveries_;
};

Pooling describe_pool(cudnnPoolingMode_t mode, const Window& window) {
  Pooling pooling;
  check(cudnnSetPooling2dDescriptor(pooling, mode, CUDNN_PROPAGATE_NAN, window.size.h, window.size.w, window.pad.h,
                                    window.pad.w, window.stride.h, window.stride.w));
  return pooling;
}

DenseTensor Builder::input(const std::string& name, const Images& shape) const {
  DenseTensor dense = tensor(shape);
  check(cudnnTransformTensor(handle_, &kOne, pitched_layout(shape), args_[name].data, &kZero, dense.layout,
                             dense.data()));
  return dense;
}

DenseTensor Builder::output(const std::string& name, const Images& shape) {
  DenseTensor dense = tensor(shape);
  if (!args_[name]) return dense;
  deliveries_.emplace_back([handle = handle_, dense, view = args_[name]] {
    check(cudnnTransformTensor(handle, &kOne, dense.layout, dense.data(), &kZero, pitched_layout(dense.shape),
                               view.data));
  });
  return dense;
}

// Every algorithm that accepts the shape is timed, under the math type that the descriptor was given.
Task Builder::fastest(const Pass& pass) const {
  Task best;
  double best_seconds = std::numeric_limits<double>::infinity();
  for (int algorithm = 0; algorithm < pass.algorithms; ++algorithm) {
    size_t bytes = 0;
    if (pass.workspace_size(algorithm, &bytes) != CUDNN_STATUS_SUCCESS || bytes > kMaxWorkspace) continue;
    const auto workspace = device_memory(backend_, static_cast<int64_t>(bytes));
    if (pass.run(algorithm, workspace->data(), bytes) != CUDNN_STATUS_SUCCESS) continue;  // Also warms it up.
    const Task task = [=, run = pass.run] { check(run(algorithm, workspace->data(), bytes)); };
    const double seconds = gpu_seconds(backend_, in_order({task, task, task}));
    if (seconds < best_seconds) {
      best = task;
      best_seconds = seconds;
    }
  }
  if (!best) throw Error("cuDNN has no algorithm for this convolution");
  return best;
}

Task Builder::pool_forward(const Pooling& pooling, const DenseTensor& x, const DenseTensor& y) const {
  return [=, handle = handle_] {
    check(cudnnPoolingForward(handle, pooling, &kOne, x.layout, x.data(), &kZero, y.layout, y.data()));
  };
}

Peer Builder::conv(const Conv& conv) {
  const bool fused = conv.act == Act::relu;  // Then it has a bias too.
  // cuDNN does not say which of equal values wins a pool, so a fused layer's gradients could not be checked.
  if (fused && args_["dy"]) return {};

  const Handle handle = handle_;
  const Window& window = conv.window;
  const Convolution how;
  check(cudnnSetConvolution2dDescriptor(how, window.pad.h, window.pad.w, window.stride.h, window.stride.w, 1, 1,
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  check(cudnnSetConvolutionMathType(how, CUDNN_FMA_MATH));
  const FilterLayout filter;
  check(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, format_, conv.filters, conv.in.c, window.size.h,
                                   window.size.w));
  const DenseTensor x = input("x", conv.in);
  const DenseTensor w = input("w", conv.weights());
  const DenseTensor y = conv.pools() ? tensor(conv.unpooled()) : output("y", conv.out());

  Pass forward{CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
               [=](int algorithm, size_t* bytes) {
                 return cudnnGetConvolutionForwardWorkspaceSize(handle, x.layout, filter, how, y.layout,
                                                                cudnnConvolutionFwdAlgo_t(algorithm), bytes);
               },
               [=](int algorithm, void* workspace, size_t bytes) {
                 return cudnnConvolutionForward(handle, &kOne, x.layout, x.data(), filter, w.data(), how,
                                                cudnnConvolutionFwdAlgo_t(algorithm), workspace, bytes, &kZero,
                                                y.layout, y.data());
               }};
  if (fused) {
    const DenseTensor bias = input("bias", {1, 1, 1, conv.filters});
    const Activation relu;
    check(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
    backend_.zero({y.data(), DType::f32, y.shape.pixels(), y.shape.c, y.shape.c});  // It is added in, times zero.
    forward.run = [=](int algorithm, void* workspace, size_t bytes) {
      return cudnnConvolutionBiasActivationForward(
          handle, &kOne, x.layout, x.data(), filter, w.data(), how, cudnnConvolutionFwdAlgo_t(algorithm), workspace,
          bytes, &kZero, y.layout, y.data(), bias.layout, bias.data(), relu, y.layout, y.data());
    };
  }
  std::vector<Task> tasks = {fastest(forward)};
  if (conv.pools())
    tasks.push_back(pool_forward(describe_pool(CUDNN_POOLING_MAX, conv.pool), y, output("y", conv.out())));
  if (!args_["dy"]) return peer(tasks);

  in_order(tasks)();  // y is checked too.
  tasks.clear();
  const DenseTensor dy = input("dy", conv.out());
  if (args_["dx"]) {
    const DenseTensor dx = output("dx", conv.in);
    tasks.push_back(
        fastest({CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                 [=](int algorithm, size_t* bytes) {
                   return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, filter, dy.layout, how, dx.layout,
                                                                       cudnnConvolutionBwdDataAlgo_t(algorithm), bytes);
                 },
                 [=](int algorithm, void* workspace, size_t bytes) {
                   return cudnnConvolutionBackwardData(handle, &kOne, filter, w.data(), dy.layout, dy.data(), how,
                                                       cudnnConvolutionBwdDataAlgo_t(algorithm), workspace, bytes,
                                                       &kZero, dx.layout, dx.data());
                 }}));
  }
  if (args_["dw"]) {
    const DenseTensor dw = output("dw", conv.weights());
    tasks.push_back(
        fastest({CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
                 [=](int algorithm, size_t* bytes) {
                   return cudnnGetConvolutionBackwardFilterWorkspaceSize(
                       handle, x.layout, dy.layout, how, filter, cudnnConvolutionBwdFilterAlgo_t(algorithm), bytes);
                 },
                 [=](int algorithm, void* workspace, size_t bytes) {
                   return cudnnConvolutionBackwardFilter(handle, &kOne, x.layout, x.data(), dy.layout, dy.data(), how,
                                                         cudnnConvolutionBwdFilterAlgo_t(algorithm), workspace, bytes,
                                                         &kZero, filter, dw.data());
                 }}));
  }
  return peer(tasks);
}

Peer Builder::pool(cudnnPoolingMode_t mode, const Window& window, const Images& in) {
  const Pooling pooling = describe_pool(mode, window);
  const Images out = window.slide_over(in);
  const DenseTensor x = input(args_["x"] ? "x" : "dx", in);  // The gradient of a mean does not depend on x.
  const DenseTensor y = output("y", out);
  const Task forward = pool_forward(pooling, x, y);
  if (!args_["dy"]) return peer({forward});

  forward();
  const DenseTensor dy = input("dy", out);
  const DenseTensor dx = output("dx", in);
  return peer({[=, handle = handle_] {
    check(cudnnPoolingBackward(handle, pooling, &kOne, y.layout, y.data(), dy.layout, dy.data(), x.layout, x.data(),
                               &kZero, dx.layout, dx.data()));
  }});
}

Peer peer_for(Builder builder, const cases::Case& test) {
  if (const auto* conv = std::get_if<Conv>(&test.descriptor)) return builder.conv(*conv);
  if (const auto* pool = std::get_if<MaxPool>(&test.descriptor)) {
    return builder.pool(CUDNN_POOLING_MAX, pool->window, pool->in);
  }
  if (const auto* pool = std::get_if<AvgPool>(&test.descriptor)) {
    return builder.pool(CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, even_window(*pool), pool->in);
  }
  return {};
}

}  // namespace

Library cudnn(Backend& backend, cudnnTensorFormat_t format) {
  const Handle handle;
  check(cudnnSetStream(handle, static_cast<cudaStream_t>(backend.stream())));
  const std::string name = format == CUDNN_TENSOR_NHWC ? "cuDNN_NHWC" : "cuDNN_NCHW";
  benchmark::AddCustomContext(name, std::to_string(cudnnGetVersion()));
  return {name, [&backend, handle, format](const cases::Case& test, const Arguments& args) {
            return peer_for(Builder(backend, handle, format, args), test);
          }};
}

}  // namespace ringlet::bench
