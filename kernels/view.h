// How kernels see memory. The functions here are constexpr, so device code can call them too.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ringlet {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

enum class DType { f32, bf16, i32, u8 };

constexpr int64_t size_of(DType type) { return type == DType::u8 ? 1 : type == DType::bf16 ? 2 : 4; }

// Allocations, parameters and the parts of a workspace start at a multiple of this many bytes.
constexpr int64_t kAlignment = 256;

// Elements from one pixel to the next in a tensor with this many channels. Rounding up to 8 gives whole vectors on
// the CPU and 16-byte rows on the GPU in f32 and bf16. Grey and colour images stay dense: they would grow manyfold.
constexpr int64_t pitch_of(int64_t channels) { return channels <= 4 ? channels : round_up(channels, 8); }

// A matrix in a back end's memory, not owned. An NHWC image batch has a row per pixel and a column per channel.
// The `pitch - cols` elements after each row are padding: zero in a kernel's inputs, and written as zero in its
// outputs.
struct View {
  void* data = nullptr;  // Null where an optional argument is left out.
  DType type = DType::f32;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t pitch = 0;

  constexpr explicit operator bool() const { return data != nullptr; }
  constexpr int64_t stored() const { return rows * pitch; }  // Elements, padding included.
  constexpr int64_t bytes() const { return stored() * size_of(type); }

  template <class T = float>
  constexpr T* row(int64_t index = 0) const {
    return static_cast<T*>(data) + index * pitch;
  }

  // `count` rows, starting at row `first`.
  constexpr View some_rows(int64_t first, int64_t count) const {
    return {static_cast<std::byte*>(data) + first * pitch * size_of(type), type, count, cols, pitch};
  }

  // `count` stored elements, starting at element `first`, as one row.
  constexpr View range(int64_t first, int64_t count) const {
    return {static_cast<std::byte*>(data) + first * size_of(type), type, 1, count, count};
  }
};

enum class Write { skip, overwrite, accumulate };

// Where a result goes, and whether it replaces or adds to what is there.
struct Slot {
  View view;
  Write mode = Write::skip;

  constexpr bool wanted() const { return mode != Write::skip; }
  constexpr bool accumulates() const { return mode == Write::accumulate; }
};

constexpr Slot overwrite(View view) { return {view, Write::overwrite}; }
constexpr Slot accumulate(View view) { return {view, Write::accumulate}; }

}  // namespace ringlet
