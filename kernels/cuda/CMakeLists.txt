target_sources(ringlet_kernels PRIVATE
  backend.cpp check.cpp conv.cpp find_gpus.cpp gemm_plan.cpp index.cpp
  conv_passes.cu elementwise.cu gemm_splits.cu loss.cu matmul.cu optimizer.cu pool.cu reduce.cu)
target_link_libraries(ringlet_kernels PRIVATE CUDA::cudart)

# The library's C++ standard carries over to its .cu files, and CMake 3.25 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 PARENT_SCOPE)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 PARENT_SCOPE)
