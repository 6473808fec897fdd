# Needs no test framework, so that the benchmarks can be built alone.
add_library(kernel_cases STATIC
  case.cpp compare.cpp fills.cpp norms.cpp products.cpp staged_case.cpp streams.cpp updates.cpp vendor.cpp windows.cpp)
target_link_libraries(kernel_cases PUBLIC ringlet_kernels fmt::fmt)
compile_by_folder(kernel_cases)
