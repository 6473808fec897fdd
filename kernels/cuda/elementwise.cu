// Kernels in which each thread computes one quad of the output on its own. Bound by memory traffic.
#include "kernels/cuda/quad.cuh"
#include "kernels/random.h"
#include "kernels/resize.h"

namespace ringlet::cuda {
namespace {

__global__ void add_kernel(QuadGrid grid, Matrix a, Matrix b, Matrix sum) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  Quad quad = a.load(row, col);
  quad += b.load(row, col);
  sum.store(row, col, quad);
}

__global__ void bias_act_kernel(QuadGrid grid, Matrix x, Matrix bias, Act act, Matrix y) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  Quad quad = x.load(row, col);
  if (bias) quad += bias.load(0, col);
  y.store(row, col, activate(act, quad));
}

__global__ void relu_backward_kernel(QuadGrid grid, Matrix y, Matrix dy, Matrix dx) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  dx.store(row, col, relu_gradient(y.load(row, col), dy.load(row, col)));
}

// words[i], without the run-time subscript that would move the words from registers to memory.
constexpr uint32_t word_at(const RandomWords& words, unsigned i) {
  if (i < 2) return i == 0 ? words.v[0] : words.v[1];
  return i == 2 ? words.v[2] : words.v[3];
}

// For four elements of a sample. Random words come in groups of four too, but are counted without padding, so a quad
// may straddle two groups. Marked for both sides because Random123 is host code in the compiler's host pass.
__host__ __device__ Quad dropout_factors(const Dropout& dropout, const StepState& state, int sample, unsigned first) {
  Quad factors;
  RandomWords words{};
  for (int i = 0; i < kQuad; ++i) {
    const unsigned element = first + i;
    if (i == 0 || element % kQuad == 0) words = dropout_bits(dropout, state, sample, element / kQuad);
    factors[i] = dropout_factor(dropout, word_at(words, element % kQuad));
  }
  return factors;
}

__global__ void dropout_kernel(QuadGrid grid, Dropout dropout, Divisor rows_per_sample, const StepState* state,
                               Matrix x, Matrix y) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const auto [sample, row_in_sample] = rows_per_sample.divide(row);
  Quad quad = x.load(row, col);
  const Quad factors = dropout_factors(dropout, *state, sample, row_in_sample * x.cols + col);
  for (int i = 0; i < kQuad; ++i) quad[i] *= factors[i];
  y.store(row, col, quad);
}

// A quad is all channels of a grey or colour pixel, so they share the work of finding the taps.
__global__ void prepare_batch_kernel(QuadGrid grid, PrepareBatch batch, PixelGrid out, MatrixOf<uint8_t> bytes,
                                     Matrix images) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = out.pixel(row);
  const ResizeTaps down(pixel.y, batch.in.h, batch.size.h);
  const ResizeTaps across(pixel.x, batch.in.w, batch.size.w);
  const Span rows = down.span();
  const Span cols = across.span();

  Quad sum{};
  float total_weight = 0;
  for (int y = rows.begin; y < rows.end; ++y) {
    for (int x = cols.begin; x < cols.end; ++x) {
      const float weight = down.weight(y) * across.weight(x);
      const QuadOf<uint8_t> value = bytes.load(batch.in.pixel(pixel.image, y, x), col);
      for (int i = 0; i < kQuad; ++i) sum[i] += weight * value[i];
      total_weight += weight;
    }
  }
  for (int i = 0; i < kQuad; ++i) sum[i] /= total_weight * UINT8_MAX;
  images.store(row, col, sum);
}

}  // namespace

void add(const Device& device, View a, View b, View sum) { launch_per_quad(device, "add", sum, add_kernel, a, b, sum); }

void bias_act(const Device& device, View x, View bias, Act act, View y) {
  launch_per_quad(device, "bias_act", y, bias_act_kernel, x, bias, act, y);
}

void relu_backward(const Device& device, View y, View dy, Slot dx) {
  launch_per_quad(device, "relu_backward", y, relu_backward_kernel, y, dy, dx);
}

void dropout(const Device& device, const Dropout& dropout, const StepState* state, View x, Slot y) {
  launch_per_quad(device, "dropout", x, dropout_kernel, dropout, Divisor(x.rows / dropout.samples), state, x, y);
}

void prepare_batch(const Device& device, const PrepareBatch& batch, View bytes, View images) {
  launch_per_quad(device, "prepare_batch", images, prepare_batch_kernel, batch, PixelGrid(batch.out()), bytes, images);
}

}  // namespace ringlet::cuda
