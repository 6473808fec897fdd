# tools/gpu_pack.sh turns this on, so that a GPU host can rebuild these kernels without linking any program again.
option(RINGLET_CUDA_SHARED "Build the CUDA back end as a shared library of its own" OFF)

set(library ringlet_kernels)
if(RINGLET_CUDA_SHARED)
  set(library ringlet_cuda)
  add_library(ringlet_cuda SHARED)
  target_include_directories(ringlet_cuda PRIVATE $<TARGET_PROPERTY:ringlet_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(ringlet_cuda PRIVATE fmt::fmt)
  target_link_libraries(ringlet_kernels INTERFACE ringlet_cuda)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
file(GLOB_RECURSE below CONFIGURE_DEPENDS common/*.cpp conv/*.cpp conv/*.cu gemm/*.cpp runtime/*.cpp runtime/*.cu)
target_sources(${library} PRIVATE ${sources} ${below})
target_link_libraries(${library} PRIVATE CUDA::cudart)
add_subdirectory(hopper)
add_subdirectory(ladder)
add_subdirectory(vendor)
