add_library(ringlet_models STATIC alexnet.cpp cnn.cpp flowers.cpp softmax.cpp)
target_link_libraries(ringlet_models PUBLIC ringlet_ops)
