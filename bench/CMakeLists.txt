find_package(benchmark REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
if(NOT TARGET kernel_cases)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/kernels/cases cases)
endif()

add_compile_options(-O1)  # What is timed is in the libraries.

add_library(bench_harness STATIC harness.cpp workloads.cpp)
target_link_libraries(bench_harness PUBLIC kernel_cases benchmark::benchmark OpenMP::OpenMP_CXX)
compile_by_folder(bench_harness)

# Debian's CMake package for oneDNN insists on OpenCL's headers, which nothing here needs.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(ONEDNN_LIBRARY dnnl REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

add_executable(bench_cpu cpu/main.cpp cpu/onednn.cpp cpu/openblas.cpp)
target_include_directories(bench_cpu SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(bench_cpu PRIVATE bench_harness ${ONEDNN_LIBRARY} PkgConfig::OpenBLAS)
compile_by_folder(bench_cpu)

find_package(CLI11 REQUIRED)
add_executable(bench_allreduce allreduce.cpp)
target_link_libraries(bench_allreduce PRIVATE ringlet_dist CLI11::CLI11 fmt::fmt)

if(RINGLET_CUDA)
  add_executable(bench_gpu gpu/main.cpp gpu/roofline.cpp gpu/stopwatch.cpp gpu/vendor.cpp)
  target_link_libraries(bench_gpu PRIVATE bench_harness CLI11::CLI11 CUDA::cudart)
  compile_by_folder(bench_gpu)
  add_executable(bench_counts gpu/counts.cpp gpu/roofline.cpp)
  target_link_libraries(bench_counts PRIVATE bench_harness ${CMAKE_DL_LIBS})
endif()

if(TARGET CUDA::cupti)
  add_library(ringlet_timeline MODULE gpu/timeline.cpp)
  target_link_libraries(ringlet_timeline PRIVATE CUDA::cupti fmt::fmt)
  add_dependencies(bench_gpu ringlet_timeline)
endif()
