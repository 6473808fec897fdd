add_subdirectory(cases)

find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)

add_executable(kernel_tests
  comparison_test.cpp conv_test.cpp fixture.cpp known_answers_test.cpp matmul_test.cpp stream_test.cpp window_test.cpp)
target_link_libraries(kernel_tests PRIVATE kernel_cases GTest::gmock GTest::gtest_main PkgConfig::Highway)
target_compile_options(kernel_tests PRIVATE -O0)  # Builds faster, and the loops are all in the libraries.
if(RINGLET_CUDA)
  target_sources(kernel_tests PRIVATE cuda_test.cpp)
endif()

# The tests use more threads than a small machine has cores, where threads that spin would crawl.
add_test(NAME kernels COMMAND kernel_tests --gtest_filter=-*Cuda*)
set_tests_properties(kernels PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)

function(add_cuda_kernel_tests name filter)
  add_test(NAME ${name} COMMAND ${RINGLET_GPU_RUNNER} $<TARGET_FILE:kernel_tests> --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION "No CUDA device: ")
endfunction()

add_cuda_kernel_tests(kernels_cuda "*Cuda*:-Large*")
# Seconds on a GPU, but minutes on a simulated one.
if(RINGLET_SLOW_TESTS OR NOT RINGLET_GPU_RUNNER)
  add_cuda_kernel_tests(kernels_cuda_large "Large*Cuda*")
endif()
