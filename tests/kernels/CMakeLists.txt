add_subdirectory(cases)

find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)

add_executable(kernel_tests
  comparison_test.cpp conv_test.cpp cpu_conv_test.cpp fixture.cpp known_answers_test.cpp matmul_test.cpp
  norm_test.cpp stream_test.cpp window_test.cpp)
target_link_libraries(kernel_tests PRIVATE kernel_cases GTest::gmock GTest::gtest_main PkgConfig::Highway)
target_compile_options(kernel_tests PRIVATE -O0)  # Builds faster, and the loops are all in the libraries.
if(RINGLET_CUDA)
  target_sources(kernel_tests PRIVATE cuda_test.cpp halo_test.cpp hopper_test.cpp ladder_test.cpp vendor_test.cpp)
  target_link_libraries(kernel_tests PRIVATE CUDA::cudart)
  target_compile_definitions(kernel_tests PRIVATE RINGLET_HAS_VENDOR=$<TARGET_EXISTS:ringlet_vendor>)
endif()
compile_by_folder(kernel_tests)

add_test(NAME kernels COMMAND kernel_tests --gtest_filter=-*Cuda*)

# Each tier runs as the oldest GPU that has it, and only the known answers are repeated on newer ones. A real GPU
# runs all the shares, and skips what it lacks.
function(add_kernel_tests arch default_filter large_filter)
  add_gpu_test(NAME kernels_cuda.${arch} ARCH ${arch}
               COMMAND $<TARGET_FILE:kernel_tests> --gtest_filter=${default_filter})
  add_gpu_test(NAME kernels_cuda_large.${arch} SLOW ARCH ${arch}
               COMMAND $<TARGET_FILE:kernel_tests> --gtest_filter=${large_filter})
endfunction()

add_kernel_tests(sm_75 "*/CudaFp32:-Large*" "Large*/CudaFp32")
add_kernel_tests(sm_80 "*Cuda*:-Large*:Kernels.*/CudaFp32:Products.*/CudaFp32:Tiles.*/CudaFp32:*Wgmma*:*Hopper*"
                 "Large*Cuda*:-*/CudaFp32:*Wgmma*:*Hopper*")
# It has the code of sm_80, and far less shared memory.
add_kernel_tests(sm_89 "*Halo*:Products.*/CudaBf16:KnownAnswers*/Cuda*:-Large*:*Wgmma*" "LargeProducts*/CudaBf16")
add_kernel_tests(sm_90a "*Wgmma*:*Hopper*:KnownAnswers*/Cuda*:-Large*" "Large*Wgmma*:Large*Hopper*")

if(RINGLET_CUDA AND RINGLET_BENCH)
  add_gpu_test(NAME bench_gpu COMMAND $<TARGET_FILE:bench_gpu> --precision bf16 --benchmark_filter=^softmax/)
endif()

if(RINGLET_CUDA)
  add_executable(audit_workload audit_workload.cpp)
  target_link_libraries(audit_workload PRIVATE kernel_cases)
  target_compile_options(audit_workload PRIVATE -O0)
endif()
if(RINGLET_CUDA AND RINGLET_SLOW_TESTS)
  add_test(NAME kernels_audit COMMAND ${RINGLET_PYTHON} ${PROJECT_SOURCE_DIR}/tools/audit_kernels.py ${PROJECT_BINARY_DIR})
  set_tests_properties(kernels_audit PROPERTIES LABELS slow SKIP_RETURN_CODE 77)
endif()
