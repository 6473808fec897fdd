#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "engine/pool.h"
#include "kernels/shapes.h"

namespace ringlet {

using Shape = std::vector<int64_t>;

int64_t element_count(const Shape& shape);
int64_t stored_count(const Shape& shape);   // With the last dimension padded to its pitch.
std::string to_string(const Shape& shape);  // "[32, 28, 28, 1]"
std::string to_string(DType type);          // "f32"
inline Shape shape_of(const Images& images) { return {images.n, images.h, images.w, images.c}; }

std::vector<uint16_t> to_bf16(const std::vector<float>& values);
std::vector<float> from_bf16(const std::vector<uint16_t>& values);

struct Gradient;

// A shape and a share in device memory; copies refer to the same elements. Images are [N, H, W, C].
// The last dimension is padded with zeros to pitch_of() its size, which only views show.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Pool& pool, Shape shape, DType type);  // Uninitialised.

  explicit operator bool() const { return memory_ != nullptr; }
  const Shape& shape() const { return shape_; }
  DType type() const { return type_; }
  int64_t size(size_t dimension) const { return shape_.at(dimension); }
  Backend& backend() const { return *backend_; }
  Images images() const { return {size(0), size(1), size(2), size(3)}; }

  // A column for each index of the last dimension. Null for an empty Tensor, which is how kernels see "none".
  View view() const;

  // A tensor over some of this one's memory, from a stored element on. No gradient flows back through it.
  Tensor detached_part(int64_t first, Shape shape) const;

  // Copy all elements, in row-major order and without padding. T is float (also for bf16), int32_t or uint8_t.
  template <class T>
  void upload(const std::vector<T>& elements) const {
    if constexpr (std::is_same_v<T, float>) {
      if (type_ == DType::bf16) return upload(to_bf16(elements));
    }
    upload_bytes(type_of<T>(), std::as_bytes(std::span(elements)));
  }
  template <class T = float>
  std::vector<T> download() const {
    if constexpr (std::is_same_v<T, float>) {
      if (type_ == DType::bf16) return from_bf16(download<uint16_t>());
    }
    std::vector<T> elements(element_count(shape_));
    download_bytes(type_of<T>(), std::as_writable_bytes(std::span(elements)));
    return elements;
  }

  std::string name;                    // Of a parameter, or of a value in a trace.
  std::shared_ptr<Gradient> gradient;  // Null if no gradient is wanted. See tape.h.

 private:
  template <class T>
  static constexpr DType type_of() {
    if constexpr (std::is_same_v<T, float>)
      return DType::f32;
    else if constexpr (std::is_same_v<T, uint16_t>)
      return DType::bf16;
    else if constexpr (std::is_same_v<T, int32_t>)
      return DType::i32;
    else {
      static_assert(std::is_same_v<T, uint8_t>, "a tensor holds float, int32_t or uint8_t");
      return DType::u8;
    }
  }

  void require_elements(DType type, size_t bytes) const;
  void upload_bytes(DType type, std::span<const std::byte> bytes) const;
  void download_bytes(DType type, std::span<std::byte> bytes) const;

  Shape shape_;
  DType type_ = DType::f32;
  std::shared_ptr<void> memory_;
  Backend* backend_ = nullptr;
};

}  // namespace ringlet
