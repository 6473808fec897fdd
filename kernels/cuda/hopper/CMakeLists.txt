# wgmma exists on sm_90a alone, so these are compiled for that whatever the rest is. On other GPUs nothing launches them.
add_library(ringlet_hopper OBJECT conv_passes.cu matmul.cu)
set_target_properties(ringlet_hopper PROPERTIES CUDA_ARCHITECTURES 90a)
if(CMAKE_CUDA_ARCHITECTURES MATCHES "-virtual$")  # A build for gpusim needs no machine code.
  set_target_properties(ringlet_hopper PROPERTIES CUDA_ARCHITECTURES 90a-virtual)
endif()
target_include_directories(ringlet_hopper PRIVATE ${PROJECT_SOURCE_DIR})

target_sources(${library} PRIVATE schedule.cpp startup_check.cpp tensor_maps.cpp $<TARGET_OBJECTS:ringlet_hopper>)
