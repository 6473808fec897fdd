cmake_minimum_required(VERSION 3.22)
project(Ringlet VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CheckLanguage)
check_language(CUDA)

option(RINGLET_CUDA "Build the CUDA back end (needs nvcc and NCCL)" ${CMAKE_CUDA_COMPILER})
option(RINGLET_TESTS "Build the tests" OFF)
option(RINGLET_SLOW_TESTS "Add the slow suite to the tests" OFF)
option(RINGLET_BENCH "Build the benchmarks" OFF)
option(RINGLET_WERROR "Treat warnings as errors" OFF)

include(Compilers)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(kernels)
if(RINGLET_CUDA)
  add_subdirectory(tools/gpusim)
endif()

if(RINGLET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RINGLET_BENCH)
  add_subdirectory(bench)
endif()
