file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ringlet_train STATIC ${sources})
compile_by_folder(ringlet_train)
target_link_libraries(ringlet_train PUBLIC ringlet_dist ringlet_io ringlet_ops PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(ringlet_train PUBLIC RINGLET_VERSION="${PROJECT_VERSION}")
target_compile_options(ringlet_train PRIVATE -O1)  # Builds in half the time, and the loops are in the layers below.
embed_text(ringlet_train record/report/*.css record/report/*.html)
