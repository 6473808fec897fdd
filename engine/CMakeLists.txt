file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ringlet_engine STATIC ${sources})
target_link_libraries(ringlet_engine PUBLIC ringlet_kernels fmt::fmt)
compile_by_folder(ringlet_engine)
