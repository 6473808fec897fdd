// Kernels in which each thread computes packets of the output on its own. Bound by memory traffic.
#include "kernels/cuda/common/packed.cuh"
#include "kernels/random.h"

namespace ringlet::cuda {
namespace {

template <class P>
using OtherType = std::conditional_t<Matrix<P>::kType == DType::f32, __nv_bfloat16, float>;

template <class P>
__global__ void convert_kernel(Grid<P> grid, Matrix<P> x, Matrix<Like<OtherType<P>, P>> y) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  y.store(row, col, x.load(row, col));
}

template <class P>
__global__ void add_kernel(Grid<P> grid, Matrix<P> a, Matrix<P> b, Matrix<P> sum) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  Floats<P> values = a.load(row, col);
  values += b.load(row, col);
  sum.store(row, col, values);
}

template <class P>
__global__ void bias_act_kernel(Grid<P> grid, Matrix<P> x, Matrix<P> bias, Act act, Matrix<P> y) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  Floats<P> values = x.load(row, col);
  if (bias) values += bias.load(0, col);
  y.store(row, col, activate(act, values));
}

template <class P>
__global__ void relu_backward_kernel(Grid<P> grid, Matrix<P> y, Matrix<P> dy, Matrix<P> dx) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  dx.store_whole(row, col, widened(gated(y.read(row, col), dy.read(row, col))));
}

constexpr int kWordsPerGroup = 4;
constexpr int kDropoutRounds = 2;  // Packets for each thread, which share its loads of the step's state.

// words[i], without the run-time subscript that would move the words from registers to memory.
constexpr uint32_t word_at(const RandomWords& words, unsigned i) {
  if (i < 2) return i == 0 ? words[0] : words[1];
  return i == 2 ? words[2] : words[3];
}

// For a packet from element `first` of a sample on. Random words come in groups that are counted without padding, so it
// may start in the middle of one.
template <class P>
__device__ Floats<P> dropout_factors(const Dropout& dropout, const StepState& state, int sample, unsigned first) {
  Floats<P> factors;
  RandomWords words{};
  for (int i = 0; i < P::kSize; ++i) {
    const unsigned element = first + i;
    const unsigned word = element % kWordsPerGroup;
    if (i == 0 || word == 0) words = dropout_bits(dropout, state, sample, element / kWordsPerGroup);
    factors[i] = dropout_factor(dropout, word_at(words, word));
  }
  return factors;
}

// y = x * (0 or 1 / (1 - rate)). No mask is stored: backward draws the same words again.
template <class P>
__global__ void dropout_kernel(Grid<P> grid, Dropout dropout, Divisor rows_per_sample, const StepState* step,
                               Matrix<P> x, Matrix<P> y) {
  follow_previous_kernel();
  const StepState state = *step;
#pragma unroll 1
  for (int round = 0; round < kDropoutRounds; ++round) {
    const auto [row, col, outside] = grid.place(round, kDropoutRounds);
    if (outside) return;
    const auto [sample, row_in_sample] = rows_per_sample.divide(row);
    Floats<P> values = x.load(row, col);
    const Floats<P> factors = dropout_factors<P>(dropout, state, sample, row_in_sample * x.cols + col);
    for (int i = 0; i < P::kSize; ++i) values[i] *= factors[i];
    y.store(row, col, values);
  }
}

struct CudaElementwise final : OnDevice<ElementwiseKernels> {
  using OnDevice::OnDevice;

  void convert(View x, View y) override {
    x = flattened(x);
    y = flattened(y);
    choose_packet({x, y}, [&]<class P>(P) { launch_per_packet(device_, "convert", y, convert_kernel<P>, x, y); });
  }

  void add(View a, View b, View sum) override {
    a = flattened(a);
    b = flattened(b);
    sum = flattened(sum);
    choose_packet({a, b, sum}, [&]<class P>(P) { launch_per_packet(device_, "add", sum, add_kernel<P>, a, b, sum); });
  }

  void bias_act(View x, View bias, Act act, View y) override {
    choose_packet({x, bias, y},
                  [&]<class P>(P) { launch_per_packet(device_, "bias_act", y, bias_act_kernel<P>, x, bias, act, y); });
  }

  void relu_backward(View y, View dy, Slot dx) override {
    y = flattened(y);
    dy = flattened(dy);
    dx.view = flattened(dx.view);
    choose_packet({y, dy, dx.view}, [&]<class P>(P) {
      launch_per_packet(device_, "relu_backward", y, relu_backward_kernel<P>, y, dy, dx);
    });
  }

  void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) override {
    choose_packet({x, y.view}, [&]<class P>(P) {
      const Grid<P> grid(x);
      launch_kernel(device_, "dropout", dropout_kernel<P>, grid.blocks(kDropoutRounds * kBlockThreads), kBlockThreads,
                    0, grid, dropout, Divisor(x.rows / dropout.samples), state, x, y);
    });
  }
};

}  // namespace

std::unique_ptr<ElementwiseKernels> elementwise_kernels(const Device& device) {
  return std::make_unique<CudaElementwise>(device);
}

}  // namespace ringlet::cuda
