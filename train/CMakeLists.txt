find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/train/(commands|inference|serve)/")
add_library(ringlet_train STATIC ${sources})
target_link_libraries(ringlet_train PUBLIC ringlet_dist ringlet_io ringlet_ops
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
embed_text(ringlet_train report/*.css report/*.html)

# These run once, and are mostly their libraries' templates: optimising them would only slow the build.
set_source_files_properties(flags.cpp program.cpp run_folder.cpp PROPERTIES COMPILE_OPTIONS -O0)
