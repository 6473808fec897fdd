file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ringlet_models STATIC ${sources})
target_link_libraries(ringlet_models PUBLIC ringlet_ops)
compile_by_folder(ringlet_models)
