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

add_gpu_test(NAME kernels_cuda COMMAND $<TARGET_FILE:kernel_tests> --gtest_filter=*Cuda*:-Large*)
add_gpu_test(NAME kernels_cuda_large SLOW COMMAND $<TARGET_FILE:kernel_tests> --gtest_filter=Large*Cuda*)
