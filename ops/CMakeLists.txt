add_library(ringlet_ops STATIC
  add.cpp avg_pool.cpp checks.cpp conv2d.cpp cross_entropy.cpp dropout.cpp layers.cpp linear.cpp max_pool.cpp
  prepare_batch.cpp relu.cpp)
target_link_libraries(ringlet_ops PUBLIC ringlet_engine)
