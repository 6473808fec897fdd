find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/train/(commands|inference|serve)/")
add_library(ringlet_train STATIC ${sources})
compile_by_folder(ringlet_train)
target_link_libraries(ringlet_train PUBLIC ringlet_dist ringlet_io ringlet_ops
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(ringlet_train PUBLIC RINGLET_VERSION="${PROJECT_VERSION}")
embed_text(ringlet_train report/*.css report/*.html)

# These run once, and are mostly their libraries' templates: optimising them would only slow the build.
set_source_files_properties(flags.cpp program.cpp PROPERTIES COMPILE_OPTIONS -O0)

# What follows training.
find_package(absl REQUIRED)  # For base64.
find_package(httplib CONFIG QUIET)  # conda-forge has this package, and Debian only a pkg-config file.
if(NOT TARGET httplib::httplib)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(Httplib REQUIRED IMPORTED_TARGET cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::Httplib)
endif()
file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp inference/*.cpp serve/*.cpp)
add_library(ringlet_commands STATIC ${sources})
compile_by_folder(ringlet_commands)
target_link_libraries(ringlet_commands PUBLIC ringlet_train
  PRIVATE absl::strings CLI11::CLI11 httplib::httplib nlohmann_json::nlohmann_json)
if(httplib_FOUND AND NOT HTTPLIB_IS_COMPILED)  # conda-forge's is a header that leaves gzip off.
  find_package(ZLIB REQUIRED)
  target_link_libraries(ringlet_commands PRIVATE ZLIB::ZLIB)
  target_compile_definitions(ringlet_commands PRIVATE CPPHTTPLIB_ZLIB_SUPPORT)
endif()
embed_text(ringlet_commands serve/*.html)
set_source_files_properties(commands/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
