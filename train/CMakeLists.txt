find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/train/(commands|inference|serve)/")
add_library(ringlet_train STATIC ${sources})
compile_by_folder(ringlet_train)
target_link_libraries(ringlet_train PUBLIC ringlet_dist ringlet_io ringlet_ops
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
embed_text(ringlet_train report/*.css report/*.html)

# These run once, and are mostly their libraries' templates: optimising them would only slow the build.
set_source_files_properties(flags.cpp program.cpp PROPERTIES COMPILE_OPTIONS -O0)

# What follows training, apart so that a program that only trains does not link the HTTP server.
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)  # For base64.
pkg_check_modules(Httplib REQUIRED IMPORTED_TARGET cpp-httplib)
file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp inference/*.cpp serve/*.cpp)
add_library(ringlet_commands STATIC ${sources})
compile_by_folder(ringlet_commands)
target_link_libraries(ringlet_commands PUBLIC ringlet_train
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX PkgConfig::Httplib protobuf::libprotobuf-lite)
target_compile_definitions(ringlet_commands PRIVATE RINGLET_VERSION="${PROJECT_VERSION}")
embed_text(ringlet_commands serve/*.html)
set_source_files_properties(commands/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
