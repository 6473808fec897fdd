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

target_sources(${library} PRIVATE
  backend.cpp check.cpp conv.cpp conv_phases.cpp find_gpus.cpp gemm/plan.cpp gpu_backend.cpp halo/launch.cpp index.cpp pinned_ring.cpp
  profiler_range.cpp tier.cpp versions.cpp
  conv_output_gradient.cu conv_passes.cu elementwise.cu halo/convolve.cu halo/weight_gradient.cu loss.cu mailbox.cu
  matmul.cu mse.cu optimizer.cu pool.cu prepare_batch.cu reduce.cu)
target_link_libraries(${library} PRIVATE CUDA::cudart)
add_subdirectory(hopper)
add_subdirectory(ladder)
add_subdirectory(vendor)
