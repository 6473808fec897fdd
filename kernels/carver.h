#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/view.h"

namespace ringlet {

// Hands out consecutive parts of a kernel's workspace. Over a null pointer it only counts, so the code that lays a
// workspace out also tells its size.
class Carver {
 public:
  explicit Carver(void* workspace = nullptr) : base_(static_cast<std::byte*>(workspace)) {}

  template <class T>
  T* take(int64_t count) {
    T* part = base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + used_);
    used_ += round_up(count * static_cast<int64_t>(sizeof(T)), kAlignment);
    return part;
  }

  View matrix(int64_t rows, int64_t cols, DType type = DType::f32) {
    return {take<std::byte>(rows * pitch_of(cols) * size_of(type)), type, rows, cols, pitch_of(cols)};
  }

  int64_t used() const { return used_; }

 private:
  std::byte* base_;
  int64_t used_ = 0;
};

// The size of a workspace that is laid out by the constructor Layout(arguments..., Carver&).
template <class Layout, class... Arguments>
int64_t bytes_for(const Arguments&... arguments) {
  Carver counter;
  [[maybe_unused]] const Layout layout(arguments..., counter);
  return counter.used();
}

}  // namespace ringlet
