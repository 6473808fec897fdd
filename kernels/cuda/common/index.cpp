#include "kernels/cuda/common/index.h"

#include <fmt/format.h>

#include <array>

#include "kernels/error.h"

namespace ringlet::cuda {

void require_indexable(View view, DType type) {
  if (view.type != type) {
    constexpr std::array kNames{"f32", "bf16", "i32", "u8"};
    throw Error(fmt::format("a CUDA kernel that takes {} was given a {} x {} tensor of {}",
                            kNames.at(static_cast<size_t>(type)), view.rows, view.cols,
                            kNames.at(static_cast<size_t>(view.type))));
  }
  if (view.stored() > kMaxElements) {
    throw Error(fmt::format("a {} x {} tensor stores {} elements, but the CUDA kernels index at most {}; "
                            "use a smaller batch or more ranks",
                            view.rows, view.cols, view.stored(), kMaxElements),
                Error::Cause::bad_input);
  }
}

}  // namespace ringlet::cuda
