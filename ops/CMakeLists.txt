file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ringlet_ops STATIC ${sources})
target_link_libraries(ringlet_ops PUBLIC ringlet_engine)
compile_by_folder(ringlet_ops)
