// Kernels move four neighbouring elements at a time: for floats that is 16 bytes, the most that one thread can load.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/check.h"
#include "kernels/cuda/index.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda {

constexpr int kQuad = 4;

// Stays in registers as long as every subscript is known once the loops are unrolled.
template <class T>
struct alignas(kQuad * sizeof(T)) QuadOf {
  T values[kQuad];

  constexpr T& operator[](int i) { return values[i]; }
  constexpr T operator[](int i) const { return values[i]; }

  constexpr QuadOf& operator+=(const QuadOf& other) {
    for (int i = 0; i < kQuad; ++i) values[i] += other[i];
    return *this;
  }
};

using Quad = QuadOf<float>;

template <class T>
__host__ __device__ bool is_quad_aligned(const T* address) {
  return reinterpret_cast<uintptr_t>(address) % sizeof(QuadOf<T>) == 0;
}

// The first `count` elements at `from`, then zeros. One instruction if all four are wanted and aligned.
template <class T>
__device__ QuadOf<T> load_quad(const T* from, int count) {
  if (count >= kQuad && is_quad_aligned(from)) return *reinterpret_cast<const QuadOf<T>*>(from);
  QuadOf<T> quad{};
  for (int i = 0; i < kQuad; ++i) {
    if (i < count) quad[i] = from[i];
  }
  return quad;
}

template <class T>
__device__ void store_quad(T* to, int count, QuadOf<T> quad) {
  if (count >= kQuad && is_quad_aligned(to)) {
    *reinterpret_cast<QuadOf<T>*>(to) = quad;
    return;
  }
  for (int i = 0; i < kQuad; ++i) {
    if (i < count) to[i] = quad[i];
  }
}

// NaN passes through a ReLU, where fmaxf would hide it.
constexpr Quad activate(Act act, Quad x) {
  for (int i = 0; i < kQuad; ++i) {
    if (act == Act::relu && x[i] <= 0) x[i] = 0;
  }
  return x;
}

constexpr Quad relu_gradient(Quad y, Quad dy) {
  for (int i = 0; i < kQuad; ++i) {
    if (y[i] <= 0) dy[i] = 0;
  }
  return dy;
}

// A View or a Slot as a kernel sees it: quad by quad, at any pitch and alignment. Stores keep the padding zero.
template <class T>
struct MatrixOf {
  static constexpr DType kType = std::is_same_v<T, float> ? DType::f32 : sizeof(T) == 1 ? DType::u8 : DType::i32;

  T* data;
  int rows;
  int cols;
  int pitch;
  bool accumulates = false;

  MatrixOf(View view) : data(view.row<T>()), rows(view.rows), cols(view.cols), pitch(view.pitch) {
    if (view) require_indexable(view, kType);
  }
  MatrixOf(Slot slot) : MatrixOf(slot.view) { accumulates = slot.accumulates(); }

  constexpr explicit operator bool() const { return data != nullptr; }
  constexpr T* at(int row, int col) const { return data + (row * pitch + col); }

  __device__ QuadOf<T> load(int row, int col) const { return load_quad(at(row, col), pitch - col); }

  __device__ void store(int row, int col, QuadOf<T> quad) const {
    if (accumulates) quad += load(row, col);
    for (int i = 0; i < kQuad; ++i) {
      if (col + i >= cols) quad[i] = 0;
    }
    store_quad(at(row, col), pitch - col, quad);
  }
};

using Matrix = MatrixOf<float>;

constexpr int kWarpSize = 32;
constexpr int kBlockThreads = 256;  // Of every kernel but the matrix products.

// Gives each quad of a view to one thread, in the order of memory.
class QuadGrid {
 public:
  struct Place {
    int row;
    int col;
    bool outside;  // The last block has threads to spare.
  };

  explicit QuadGrid(View view) : per_row_(ceil_div(view.pitch, kQuad)), quads_(view.rows * per_row_.value()) {}

  unsigned blocks() const { return ceil_div(quads_, kBlockThreads); }

  __device__ Place place() const {
    const int quad = blockIdx.x * kBlockThreads + threadIdx.x;
    const auto [row, in_row] = per_row_.divide(quad);
    return {row, in_row * kQuad, quad >= quads_};
  }

 private:
  Divisor per_row_;
  int quads_;
};

// Launches a kernel with a thread for each quad of `view`.
template <class... Params>
void launch_per_quad(const Device& device, const char* name, View view, void (*kernel)(QuadGrid, Params...),
                     std::type_identity_t<Params>... arguments) {
  const QuadGrid grid(view);
  kernel<<<grid.blocks(), kBlockThreads, 0, device.stream>>>(grid, arguments...);
  check_launch(name);
}

}  // namespace ringlet::cuda
