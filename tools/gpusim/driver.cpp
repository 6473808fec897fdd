// The stand-in for libcuda: the few driver functions that programs on the runtime API call.
#include <cuda.h>

#include <cstring>
#include <utility>

#include "tools/gpusim/failure.h"
#include "tools/gpusim/tensor_map.h"

using namespace gpusim;

namespace {

constexpr uint32_t kMaxBox = 256;
constexpr uint32_t kMaxPixels = 1024;
constexpr uint32_t kMaxStep = 8;

// The arguments that tiled and im2col maps share.
struct Tensor {
  CUtensorMapDataType type;
  uint32_t rank;
  const void* address;
  const cuuint64_t* sizes;
  const cuuint64_t* strides;
  const cuuint32_t* steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapFloatOOBfill fill;
};

void require_range(std::string_view what, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    throw std::invalid_argument(fmt::format("{} is {}, not {} to {}", what, value, least, most));
}

void require_multiple(std::string_view what, uint64_t value, uint64_t unit) {
  if (value % unit != 0) throw std::invalid_argument(fmt::format("{} is {}, not a multiple of {}", what, value, unit));
}

TensorMap map_of(const Tensor& tensor, uint32_t row_elements) {
  constexpr std::array kElementBytes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};  // By CUtensorMapDataType.
  if (tensor.type >= kElementBytes.size() || tensor.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
      tensor.swizzle > CU_TENSOR_MAP_SWIZZLE_128B || tensor.fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) {
    fail("not supported: a tensor map that is packed, interleaved, filled with NaN or swizzled as on Blackwell");
  }
  require_range("the rank", tensor.rank, 1, kMaxTensorRank);
  TensorMap map{.address = reinterpret_cast<uint64_t>(tensor.address), .rank = static_cast<uint8_t>(tensor.rank)};
  require_multiple("the tensor's address", map.address, kChunkBytes);
  map.rounds_to_tf32 = tensor.type >= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  map.strides[0] = kElementBytes[tensor.type];
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    require_range("a size", static_cast<int64_t>(tensor.sizes[axis]), 1, int64_t{1} << 32);
    require_range("an element stride", tensor.steps[axis], 1, kMaxStep);
    map.last[axis] = tensor.sizes[axis] - 1;
    map.steps[axis] = tensor.steps[axis];
    if (axis == 0) continue;
    map.strides[axis] = tensor.strides[axis - 1];
    require_range("a stride", static_cast<int64_t>(map.strides[axis]), 0, (int64_t{1} << 40) - 1);
    require_multiple("a stride", map.strides[axis], kChunkBytes);
  }

  require_range("the length of a row of the box", row_elements, 1, kMaxBox);
  map.box[0] = row_elements;
  const auto row_bytes = static_cast<int64_t>(row_elements * map.strides[0]);
  require_multiple("the number of bytes in a row of the box", row_bytes, kChunkBytes);
  if (tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE) return map;
  map.swizzle_bytes = kChunkBytes << tensor.swizzle;
  require_range("the number of bytes in a swizzled row", row_bytes, kChunkBytes, map.swizzle_bytes);
  if (row_bytes < map.swizzle_bytes)
    fail("not supported: rows of {} bytes under a swizzle of {}", row_bytes, map.swizzle_bytes);
  return map;
}

template <class Make>
CUresult encode(CUtensorMap* out, const Make& make) {
  try {
    require_multiple("the map's own address", reinterpret_cast<uint64_t>(out), 64);
    const TensorMap map = make();
    *out = {};
    std::memcpy(out, &map, sizeof map);
    return CUDA_SUCCESS;
  } catch (const std::invalid_argument& error) {
    fmt::print(stderr, "gpusim: a tensor map is refused with CUDA_ERROR_INVALID_VALUE: {}\n", error.what());
    return CUDA_ERROR_INVALID_VALUE;
  }
}

}  // namespace

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = CUDA_VERSION;
  return CUDA_SUCCESS;
}

// NVIDIA's own runtime asks this for everything else, so reaching it means that the stand-in was bypassed.
CUresult cuGetProcAddress(const char* /*symbol*/, void** pfn, int /*cudaVersion*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* symbolStatus) {
  static bool told = false;
  if (!std::exchange(told, true)) {
    fmt::print(stderr,
               "gpusim: not supported: NVIDIA's own runtime. Link with -cudart shared and without an old-style "
               "RPATH; cuBLAS and cuDNN cannot run here.\n");
  }
  *pfn = nullptr;
  if (symbolStatus != nullptr) *symbolStatus = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
                                void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides,
                                const cuuint32_t* boxDim, const cuuint32_t* elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*l2Promotion*/, CUtensorMapFloatOOBfill oobFill) {
  return encode(tensorMap, [&] {
    TensorMap map = map_of({tensorDataType, tensorRank, globalAddress, globalDim, globalStrides, elementStrides,
                            interleave, swizzle, oobFill},
                           boxDim[0]);
    for (uint32_t axis = 1; axis < tensorRank; ++axis) {
      require_range("a size of the box", boxDim[axis], 1, kMaxBox);
      map.box[axis] = boxDim[axis];
    }
    return map;
  });
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
                                 void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides,
                                 const int* pixelBoxLowerCorner, const int* pixelBoxUpperCorner,
                                 cuuint32_t channelsPerPixel, cuuint32_t pixelsPerColumn,
                                 const cuuint32_t* elementStrides, CUtensorMapInterleave interleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion /*l2Promotion*/,
                                 CUtensorMapFloatOOBfill oobFill) {
  return encode(tensorMap, [&] {
    require_range("the rank", tensorRank, 3, kMaxTensorRank);
    require_range("the number of pixels", pixelsPerColumn, 1, kMaxPixels);
    TensorMap map = map_of({tensorDataType, tensorRank, globalAddress, globalDim, globalStrides, elementStrides,
                            interleave, swizzle, oobFill},
                           channelsPerPixel);
    map.is_im2col = true;
    map.box[1] = pixelsPerColumn;
    const int reach = 1 << (16 / (tensorRank - 2) - 1);  // The corners of all dimensions share 16 bits.
    for (uint32_t axis = 1; axis < tensorRank - 1; ++axis) {
      const int lower = pixelBoxLowerCorner[axis - 1];
      const int upper = pixelBoxUpperCorner[axis - 1];
      for (const int corner : {lower, upper}) require_range("a corner", corner, -reach, reach - 1);
      require_range("a side of the bounding box", int64_t{map.last[axis]} + 1 + upper - lower, 1, INT64_MAX);
      map.lower[axis] = static_cast<int16_t>(lower);
      map.upper[axis] = static_cast<int16_t>(upper);
    }
    return map;
  });
}
