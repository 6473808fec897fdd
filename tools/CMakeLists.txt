add_executable(ringlet ringlet.cpp)
target_link_libraries(ringlet PRIVATE ringlet_models ringlet_commands)

add_executable(train_mnist train_mnist.cpp)
target_link_libraries(train_mnist PRIVATE ringlet_models ringlet_train)
target_compile_definitions(train_mnist PRIVATE RINGLET_MNIST_DIR="${PROJECT_SOURCE_DIR}/data/mnist")

if(RINGLET_CUDA)
  add_subdirectory(gpusim)
endif()
