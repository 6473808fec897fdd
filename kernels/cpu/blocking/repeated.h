#pragma once

#include "kernels/carver.h"
#include "kernels/view.h"

namespace ringlet::cpu {

// Several parts of a workspace, such as one for each thread, all laid out by the constructor Layout(plan, Carver&).
template <class Layout, class Plan>
class Repeated {
 public:
  Repeated(int64_t count, const Plan& plan, Carver& memory)
      : plan_(plan), bytes_(bytes_for<Layout>(plan)), base_(memory.take<std::byte>(count * bytes_)) {}

  Layout operator[](int64_t index) const {
    Carver memory(base_ + index * bytes_);
    return {plan_, memory};
  }

 private:
  Plan plan_;
  int64_t bytes_;
  std::byte* base_;
};

}  // namespace ringlet::cpu
