#include "engine/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "engine/errors.h"
#include "kernels/backend.h"
#include "kernels/bf16.h"

namespace ringlet {

int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

int64_t stored_count(const Shape& shape) {
  if (shape.empty() || std::ranges::min(shape) < 1) {
    throw bad_input("a tensor cannot have the shape {}: it needs sizes of 1 or more", to_string(shape));
  }
  return element_count(shape) / shape.back() * pitch_of(shape.back());
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_string(DType type) { return std::array{"f32", "bf16", "i32", "u8"}[static_cast<int>(type)]; }

std::vector<uint16_t> to_bf16(const std::vector<float>& values) {
  std::vector<uint16_t> rounded(values.size());
  std::ranges::transform(values, rounded.begin(), [](float value) { return to_bf16(value); });
  return rounded;
}

std::vector<float> from_bf16(const std::vector<uint16_t>& values) {
  std::vector<float> widened(values.size());
  std::ranges::transform(values, widened.begin(), [](uint16_t bits) { return from_bf16(bits); });
  return widened;
}

Tensor::Tensor(Pool& pool, Shape shape, DType type)
    : shape_(std::move(shape)),
      type_(type),
      memory_(pool.take(stored_count(shape_) * size_of(type))),
      backend_(&pool.backend()) {}

View Tensor::view() const {
  if (!*this) return {};
  const int64_t cols = shape_.back();
  return {memory_.get(), type_, element_count(shape_) / cols, cols, pitch_of(cols)};
}

Tensor Tensor::detached_part(int64_t first, Shape shape) const {
  if (first < 0 || first + stored_count(shape) > view().stored()) {
    throw bad_input("a part {} from element {} on does not fit in {}", to_string(shape), first, to_string(shape_));
  }
  Tensor part;
  part.shape_ = std::move(shape);
  part.type_ = type_;
  part.memory_ = {memory_, view().range(first, 0).data};
  part.backend_ = backend_;
  return part;
}

void Tensor::require_elements(DType type, size_t bytes) const {
  if (type != type_)
    throw bad_input("a tensor {} holds {}, not {}", to_string(shape_), to_string(type_), to_string(type));
  const int64_t expected = *this ? element_count(shape_) * size_of(type_) : 0;
  if (!*this || static_cast<int64_t>(bytes) != expected) {
    throw bad_input("a tensor {} holds {} bytes, not {}", to_string(shape_), expected, bytes);
  }
}

void Tensor::upload_bytes(DType type, std::span<const std::byte> bytes) const {
  require_elements(type, bytes.size());
  const View to = view();
  if (to.pitch == to.cols) return backend_->upload(bytes.data(), to.data, to.bytes());

  const int64_t item = size_of(type_);
  std::vector<std::byte> padded(to.bytes());
  for (int64_t row = 0; row < to.rows; ++row) {
    std::copy_n(&bytes[row * to.cols * item], to.cols * item, &padded[row * to.pitch * item]);
  }
  backend_->upload(padded.data(), to.data, to.bytes());
}

void Tensor::download_bytes(DType type, std::span<std::byte> bytes) const {
  require_elements(type, bytes.size());
  const View from = view();
  if (from.pitch == from.cols) return backend_->download(from.data, bytes.data(), from.bytes());

  const int64_t item = size_of(type_);
  std::vector<std::byte> padded(from.bytes());
  backend_->download(from.data, padded.data(), from.bytes());
  for (int64_t row = 0; row < from.rows; ++row) {
    std::copy_n(&padded[row * from.pitch * item], from.cols * item, &bytes[row * from.cols * item]);
  }
}

}  // namespace ringlet
