// cuDNN's handles and descriptors as values that tasks can capture.
#pragma once

#include <cudnn.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "tests/kernels/cases/staged_case.h"

namespace ringlet::bench {

inline void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw Error(fmt::format("cuDNN: {}", cudnnGetErrorString(status)));
}

// Converts to the pointer that cuDNN's functions take.
template <class T, cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)>
class CudnnObject {
 public:
  CudnnObject() {
    T* created = nullptr;
    check(create(&created));
    object_.reset(created, destroy);
  }

  operator T*() const { return object_.get(); }

 private:
  std::shared_ptr<T> object_;
};

using Handle = CudnnObject<cudnnContext, cudnnCreate, cudnnDestroy>;
using TensorLayout = CudnnObject<cudnnTensorStruct, cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor>;
using FilterLayout = CudnnObject<cudnnFilterStruct, cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor>;
using Convolution =
    CudnnObject<cudnnConvolutionStruct, cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor>;
using Pooling = CudnnObject<cudnnPoolingStruct, cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor>;
using Activation =
    CudnnObject<cudnnActivationStruct, cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor>;

inline std::shared_ptr<cases::Buffer> device_memory(Backend& backend, int64_t bytes) {
  return std::make_shared<cases::Buffer>(backend, std::max(bytes, kAlignment), cases::Memory::bare);
}

// Images without padding between pixels, in memory of their own.
struct DenseTensor {
  DenseTensor(Backend& backend, cudnnTensorFormat_t format, const Images& images)
      : shape(images), memory(device_memory(backend, images.pixels() * images.c * size_of(DType::f32))) {
    check(cudnnSetTensor4dDescriptor(layout, format, CUDNN_DATA_FLOAT, shape.n, shape.c, shape.h, shape.w));
  }

  void* data() const { return memory->data(); }

  Images shape;
  TensorLayout layout;
  std::shared_ptr<cases::Buffer> memory;
};

// Of one of our views.
inline TensorLayout pitched_layout(const Images& shape) {
  const int64_t pitch = pitch_of(shape.c);
  TensorLayout layout;
  check(cudnnSetTensor4dDescriptorEx(layout, CUDNN_DATA_FLOAT, shape.n, shape.c, shape.h, shape.w,
                                     shape.h * shape.w * pitch, 1, shape.w * pitch, pitch));
  return layout;
}

}  // namespace ringlet::bench
