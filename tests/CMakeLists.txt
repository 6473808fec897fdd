find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(kernels)
if(RINGLET_CUDA)
  add_subdirectory(gpusim)
endif()
