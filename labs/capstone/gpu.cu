// The capstone's GPU. The dense layers' products go to the labs' rungs, and the ring's sums to the first kernel.
#include "examples/first_kernel/add.h"
#include "kernels/carver.h"
#include "kernels/cuda/backend.h"
#include "kernels/cuda/ladder/grid.cuh"

namespace ringlet::cuda {
namespace {

using ladder::Grid;

constexpr int kSide = 16;
constexpr int kThreads = 256;

template <class T>
__global__ void pack_kernel(Grid<T> from, Grid<T> to, bool transposes) {
  const int row = blockIdx.x * kSide + threadIdx.y;
  const int col = blockIdx.y * kSide + threadIdx.x;
  to.store(row, col, transposes ? from.load(col, row) : from.load(row, col));
}

// A rung takes no transposed factor, bias or activation, and wants rows that are padded to 8. These are for it.
struct Operands {
  View a;
  View b;
  View c;
  View result;  // c again, with the usual padding.

  Operands(const Matmul& product, DType type, Carver& memory) {
    const auto padded = [&](int64_t rows, int64_t cols) {
      View view = memory.matrix(rows, round_up(cols, 8), type);
      view.cols = cols;
      return view;
    };
    a = padded(product.m, product.k);
    b = padded(product.k, product.n);
    c = padded(product.m, product.n);
    result = memory.matrix(product.m, product.n, type);
  }
};

class LabMatmul final : public OnDevice<MatmulKernels> {
 public:
  LabMatmul(const Device& device, const Families& usual) : OnDevice(device), usual_(usual) {}

  int64_t workspace_bytes(const Matmul& product) const override {
    return std::max(bytes_for<Operands>(product, device_.storage()), usual_.matmul->workspace_bytes(product));
  }

  // In bf16 the weights' gradients are f32, which no rung writes.
  void multiply(const Matmul& product, View a, View b, View bias, Slot c, void* workspace) override {
    if (c.view.type != device_.storage() || c.view.pitch != pitch_of(product.n)) {
      return usual_.matmul->multiply(product, a, b, bias, c, workspace);
    }
    Carver memory(workspace);
    const Operands own(product, device_.storage(), memory);
    pack(a, own.a, product.transpose_a);
    pack(b, own.b, product.transpose_b);
    rung_for(product).multiply(device_, own.a, own.b, own.c);
    pack(own.c, own.result, false);
    if (c.accumulates()) usual_.elementwise->add(own.result, c.view, own.result);
    usual_.elementwise->bias_act(own.result, bias, product.act, c.view);
  }

 private:
  // Forward products go to the lower rung of each precision, and backward ones to the higher.
  const ladder::Kernel& rung_for(const Matmul& product) const {
    if (device_.storage() == DType::bf16) return product.transpose_b ? ladder::kTensorCores : ladder::kLoadMatrix;
    return product.transpose_b ? ladder::kSharedTiles : ladder::kRegisterTiles;
  }

  void pack(View from, View to, bool transposes) const {
    const auto as = [&]<class T>(T) {
      pack_kernel<<<ladder::blocks_over(to, kSide), dim3(kSide, kSide), 0, device_.stream>>>(Grid<T>(from), Grid<T>(to),
                                                                                             transposes);
    };
    from.type == DType::bf16 ? as(uint16_t{}) : as(float{});
    check_launch("pack");
  }

  Families usual_;
};

class LabElementwise final : public OnDevice<ElementwiseKernels> {
 public:
  LabElementwise(const Device& device, const Families& usual) : OnDevice(device), usual_(usual.elementwise) {}

  void add(View a, View b, View sum) override {
    if (sum.type != DType::f32) return usual_->add(a, b, sum);
    launch_add(a.row(), b.row(), sum.row(), sum.stored(), kThreads, device_.stream);
  }

  void convert(View x, View y) override { usual_->convert(x, y); }
  void bias_act(View x, View bias, Act act, View y) override { usual_->bias_act(x, bias, act, y); }
  void relu_backward(View y, View dy, Slot dx) override { usual_->relu_backward(y, dy, dx); }
  void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) override {
    usual_->dropout(dropout, state, x, y);
  }

 private:
  std::shared_ptr<ElementwiseKernels> usual_;
};

}  // namespace
}  // namespace ringlet::cuda

// This takes the place of the library's, as in cpu.cpp.
std::shared_ptr<ringlet::Backend> ringlet::make_cuda_backend(int index, const CudaOptions& options) {
  using namespace cuda;
  return std::make_shared<GpuBackend>(index, describe_device(index, options), [](const Device& device, Families& all) {
    all.matmul = std::make_shared<LabMatmul>(device, all);
    all.elementwise = std::make_shared<LabElementwise>(device, all);
    return ", with the labs' kernels";
  });
}
