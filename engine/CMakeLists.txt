add_library(ringlet_engine STATIC
  context.cpp module.cpp op.cpp optimizer.cpp parameters.cpp pool.cpp tape.cpp tensor.cpp)
target_link_libraries(ringlet_engine PUBLIC ringlet_kernels fmt::fmt)
