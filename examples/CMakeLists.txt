set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The course's own programs, which need nothing of Ringlet.
if(RINGLET_CUDA)
  add_executable(first_kernel first_kernel/main.cpp first_kernel/add.cu)
  target_include_directories(first_kernel PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(first_kernel PRIVATE CUDA::cudart)
  add_executable(sums sums.cu)
  add_executable(scan scan.cu)
  set_target_properties(first_kernel sums scan PROPERTIES CUDA_ARCHITECTURES "75-virtual;80-real")
endif()

link_libraries(Ringlet::ringlet)

add_executable(by_hand by_hand.cpp)
add_executable(own_network own_network/main.cpp)
add_executable(ring ring.cpp)

add_executable(new_op new_op/main.cpp)
if(RINGLET_CUDA)
  target_sources(new_op PRIVATE new_op/swish.cu)
  target_compile_definitions(new_op PRIVATE WITH_CUDA)
endif()
