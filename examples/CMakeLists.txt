set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
link_libraries(Ringlet::ringlet)

add_executable(by_hand by_hand.cpp)
add_executable(own_network own_network/main.cpp)
add_executable(ring ring.cpp)

add_executable(new_op new_op/main.cpp)
if(RINGLET_CUDA)
  target_sources(new_op PRIVATE new_op/swish.cu)
  target_compile_definitions(new_op PRIVATE WITH_CUDA)
endif()
