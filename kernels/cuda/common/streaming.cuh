// What the kernels that are bound by memory traffic are made of. Each is a template over P, the packet that a thread
// moves: 16 bytes of f32 or bf16 if the views allow it, and otherwise a single element. The host chooses, so no branch
// stands between a thread's loads, and all of them are in flight at once. Arithmetic is in f32 either way.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "kernels/cuda/common/early_start.cuh"
#include "kernels/cuda/common/index.h"
#include "kernels/cuda/common/packet.cuh"

namespace ringlet::cuda {

constexpr int kBlockThreads = 256;
constexpr int kBlocksPerMultiprocessor = 4;  // Enough to keep the memory busy.

// As many elements as P has, of another type.
template <class T, class P>
using Like = Packet<T, P::kSize>;

template <class P>
using Floats = Like<float, P>;

// The compiler splits a copy of narrow elements into several instructions, but not a copy of whole words.
template <class P>
struct alignas(P) WordsOf {
  uint32_t words[sizeof(P) / sizeof(uint32_t)];
};

template <class P>
using BitsOf = std::conditional_t<P::kSize == 1, P, WordsOf<P>>;

// std::bit_cast, which nvcc cannot compile for structs.
template <class To, class From>
__device__ To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(To));
  return to;
}

template <class P>
__device__ P read_packet(const typename P::Element* from) {
  const BitsOf<P> bits = *reinterpret_cast<const BitsOf<P>*>(from);
  return same_bits<P>(bits);
}

template <class P>
__device__ void write_packet(typename P::Element* to, P packet) {
  *reinterpret_cast<BitsOf<P>*>(to) = same_bits<BitsOf<P>>(packet);
}

// Whether P is made of pairs of bf16, each in one word. A bf16 is the upper half of a float.
template <class P>
constexpr bool kHasPairs = std::is_same_v<typename P::Element, __nv_bfloat16> && P::kSize > 1;

template <class P>
__device__ Floats<P> widened(P packet) {
  Floats<P> values;
  for (int i = 0; i < P::kSize; ++i) {
    if constexpr (kHasPairs<P>) {
      const uint32_t pair = same_bits<WordsOf<P>>(packet).words[i / 2];
      values[i] = __uint_as_float(i % 2 == 0 ? pair << 16 : pair & 0xFFFF0000);
    } else {
      values[i] = packet[i];
    }
  }
  return values;
}

template <class P>
__device__ P narrowed(Floats<P> values) {
  if constexpr (kHasPairs<P>) {
    WordsOf<P> pairs;
    for (int i = 0; i < P::kSize; i += 2) {
      pairs.words[i / 2] = same_bits<uint32_t>(__floats2bfloat162_rn(values[i], values[i + 1]));
    }
    return same_bits<P>(pairs);
  } else {
    P packet;
    for (int i = 0; i < P::kSize; ++i) packet[i] = values[i];
    return packet;
  }
}

// A View or a Slot as a kernel sees it: packet by packet. Stores keep the padding zero.
template <class P>
struct Matrix {
  using T = P::Element;
  static constexpr DType kType = std::is_same_v<T, int32_t> ? DType::i32
                                 : sizeof(T) == 1           ? DType::u8
                                 : sizeof(T) == 2           ? DType::bf16
                                                            : DType::f32;

  T* data;
  int rows;
  int cols;
  int pitch;
  bool accumulates = false;

  Matrix(View view) : data(view.row<T>()), rows(view.rows), cols(view.cols), pitch(view.pitch) {
    if (view) require_indexable(view, kType);
  }
  Matrix(Slot slot) : Matrix(slot.wanted() ? slot.view : View{}) { accumulates = slot.accumulates(); }

  constexpr explicit operator bool() const { return data != nullptr; }

  // As stored.
  __device__ P read(int row, int col) const { return read_packet<P>(data + (row * pitch + col)); }
  __device__ void write(int row, int col, P packet) const { write_packet(data + (row * pitch + col), packet); }

  __device__ Floats<P> load(int row, int col) const { return widened(read(row, col)); }

  __device__ void store(int row, int col, Floats<P> values) const {
    for (int i = 0; i < P::kSize; ++i) values[i] = col + i < cols ? values[i] : 0.0F;
    store_whole(row, col, values);
  }

  // For values whose padding is zero already.
  __device__ void store_whole(int row, int col, Floats<P> values) const {
    if (accumulates) values += load(row, col);
    write(row, col, narrowed<P>(values));
  }
};

// A matrix that is read and written an element at a time.
template <class T>
using Scalars = Matrix<Packet<T, 1>>;

// All that a view stores as one row, for kernels that turn zeros into zeros: narrow rows then make whole packets too.
inline View flattened(View view) {
  require_indexable(view, view.type);  // While the error can still name its shape.
  return view.range(0, view.stored());
}

// Calls launch(P{}) with the widest packet of T that divides the rows of all these views.
template <class T, class Launch>
void choose_width(std::initializer_list<View> views, Launch launch) {
  constexpr int kSize = kWidestAccess / sizeof(T);
  const auto divides = [](const View& view) {
    const size_t alignment = std::min<size_t>(kSize * size_of(view.type), kWidestAccess);
    return view.pitch % kSize == 0 && reinterpret_cast<uintptr_t>(view.data) % alignment == 0;
  };
  if (std::all_of(views.begin(), views.end(), divides)) return launch(Packet<T, kSize>{});
  launch(Packet<T, 1>{});
}

// The same, where T is the type of the first view.
template <class Launch>
void choose_packet(std::initializer_list<View> views, Launch launch) {
  if (views.begin()->type == DType::bf16) return choose_width<__nv_bfloat16>(views, launch);
  choose_width<float>(views, launch);
}

// Gives the packets of a view to threads, in the order of memory.
template <class P>
class Grid {
 public:
  struct Place {
    int row;
    int col;
    bool outside;  // The last block has threads to spare.
  };

  explicit Grid(View view) : per_row_(view.pitch / P::kSize), packets_(view.stored() / P::kSize) {}

  unsigned blocks(int packets_each = kBlockThreads) const { return ceil_div(packets_, packets_each); }

  // The packet of this thread's x; or, if it takes several, the one of this round.
  __device__ Place place(int round = 0, int rounds = 1) const {
    const int packet = (blockIdx.x * rounds + round) * blockDim.x + threadIdx.x;
    const auto [row, in_row] = per_row_.divide(packet);
    return {row, in_row * P::kSize, packet >= packets_};
  }

 private:
  Divisor per_row_;
  int packets_;
};

// Launches a kernel with a thread for each packet of `view`.
template <class P, class... Params>
void launch_per_packet(const Device& device, const char* name, View view, void (*kernel)(Grid<P>, Params...),
                       std::type_identity_t<Params>... arguments) {
  const Grid<P> grid(view);
  launch_kernel(device, name, kernel, grid.blocks(), kBlockThreads, 0, grid, arguments...);
}

}  // namespace ringlet::cuda
