#include "kernels/cuda/hopper/tensor_maps.h"

#include <cudaTypedefs.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "kernels/cuda/common/index.h"
#include "kernels/cuda/runtime/check.h"
#include "kernels/error.h"

namespace ringlet::cuda::hopper {
namespace {

constexpr int64_t kRowAlignment = 16;
constexpr int64_t kMaxStride = 8;
constexpr int64_t kMaxReach = 127;  // Of a corner or a tap, which have 8 bits an axis.

// Asked of the runtime, so that a program starts on a machine without a driver.
template <class Function>
Function driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 13000
  constexpr unsigned kCuda12 = 12000;
  check(cudaGetDriverEntryPointByVersion(name, &function, kCuda12, cudaEnableDefault), name);
#else  // The other call is new in 12.5, and this one is gone from 13.
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), name);
#endif
  if (function == nullptr) throw Error(fmt::format("the CUDA driver has no {}", name));
  return reinterpret_cast<Function>(function);
}

void check_encoded(CUresult status, View view) {
  if (status == CUDA_SUCCESS) return;
  throw Error(fmt::format("the CUDA driver refuses a tensor map of {} x {} at a pitch of {}: error {}", view.rows,
                          view.cols, view.pitch, static_cast<int>(status)));
}

// The driver lists dimensions from the contiguous one outwards, and in unsigned types.
template <class T, class... Values>
std::array<T, sizeof...(Values)> list_of(Values... values) {
  return {static_cast<T>(values)...};
}

// The window's top left corner moves through a bounding box. These are its last position relative to the last pixel.
Extent upper_corner(const Images& images, const Window& window, const Images& positions) {
  return {(positions.h - 1) * window.stride.h - window.pad.h - (images.h - 1),
          (positions.w - 1) * window.stride.w - window.pad.w - (images.w - 1)};
}

}  // namespace

bool fits_tma(View view) {
  return reinterpret_cast<uintptr_t>(view.data) % kRowAlignment == 0 &&
         view.pitch * size_of(view.type) % kRowAlignment == 0;
}

bool fits_im2col(const Images& images, const Window& window, const Images& positions) {
  const auto longest = [](Extent extent) { return std::max(std::abs(extent.h), std::abs(extent.w)); };
  return longest(window.stride) <= kMaxStride && longest(window.size) <= kMaxReach &&
         longest(window.pad) <= kMaxReach && longest(upper_corner(images, window, positions)) <= kMaxReach;
}

CUtensorMap tiled_map(View view, DType type, int64_t taps, int box_rows) {
  static const auto encode = driver_function<PFN_cuTensorMapEncodeTiled_v12000>("cuTensorMapEncodeTiled");
  require_indexable(view, type);
  const int64_t row_bytes = view.pitch * size_of(view.type);
  const auto sizes = list_of<cuuint64_t>(view.cols, taps, view.rows / taps);
  const auto strides = list_of<cuuint64_t>(row_bytes, taps * row_bytes);
  const auto box = list_of<cuuint32_t>(kRowBytes / size_of(view.type), 1, box_rows);
  const auto steps = list_of<cuuint32_t>(1, 1, 1);
  const auto format = type == DType::bf16 ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  CUtensorMap map;
  // L2 reads 256 bytes at a time from memory: the second half is the next box's.
  check_encoded(encode(&map, format, sizes.size(), view.data, sizes.data(), strides.data(), box.data(), steps.data(),
                       CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                view);
  return map;
}

CUtensorMap im2col_map(View view, const Images& images, const Window& window, const Images& positions) {
  static const auto encode = driver_function<PFN_cuTensorMapEncodeIm2col_v12000>("cuTensorMapEncodeIm2col");
  require_indexable(view, DType::bf16);
  const int64_t pixel_bytes = view.pitch * size_of(view.type);
  const Extent last = upper_corner(images, window, positions);
  const auto sizes = list_of<cuuint64_t>(images.c, images.w, images.h, images.n);
  const auto strides = list_of<cuuint64_t>(pixel_bytes, images.w * pixel_bytes, images.h * images.w * pixel_bytes);
  const auto lower = list_of<int>(-window.pad.w, -window.pad.h);  // Width first, though cuda.h writes {D, H, W}.
  const auto upper = list_of<int>(last.w, last.h);
  const auto steps = list_of<cuuint32_t>(1, window.stride.w, window.stride.h, 1);
  CUtensorMap map;
  check_encoded(
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, sizes.size(), view.data, sizes.data(), strides.data(),
             lower.data(), upper.data(), kBox, kBox, steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
             CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      view);
  return map;
}

}  // namespace ringlet::cuda::hopper
