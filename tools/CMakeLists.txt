add_executable(ringlet ringlet.cpp)
target_link_libraries(ringlet PRIVATE Ringlet::ringlet)

add_executable(train_mnist train_mnist.cpp)
target_link_libraries(train_mnist PRIVATE Ringlet::ringlet)

if(RINGLET_CUDA)
  add_subdirectory(gpusim)
endif()
