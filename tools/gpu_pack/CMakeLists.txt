# The top of the pack that tools/gpu_pack.sh makes. It builds only the CUDA back end, with the headers in include/.
cmake_minimum_required(VERSION 3.22)
project(RingletKernels LANGUAGES CXX)

set(RINGLET_CUDA ON)
set(RINGLET_CUDA_SHARED ON)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Compilers)

add_library(fmt::fmt INTERFACE IMPORTED)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
add_library(ringlet_kernels INTERFACE)
target_include_directories(ringlet_kernels INTERFACE ${PROJECT_SOURCE_DIR})
include_directories(SYSTEM include)
add_subdirectory(kernels/cuda)
