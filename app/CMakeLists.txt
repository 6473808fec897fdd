find_package(CLI11 REQUIRED)
find_package(absl REQUIRED)  # For base64.
find_package(httplib CONFIG QUIET)  # conda-forge has this package, and Debian only a pkg-config file.
if(NOT TARGET httplib::httplib)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(Httplib REQUIRED IMPORTED_TARGET cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::Httplib)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ringlet_app STATIC ${sources})
compile_by_folder(ringlet_app)
target_link_libraries(ringlet_app PUBLIC ringlet_train
  PRIVATE absl::strings CLI11::CLI11 httplib::httplib nlohmann_json::nlohmann_json)
if(httplib_FOUND AND NOT HTTPLIB_IS_COMPILED)  # conda-forge's is a header that leaves gzip off.
  find_package(ZLIB REQUIRED)
  target_link_libraries(ringlet_app PRIVATE ZLIB::ZLIB)
  target_compile_definitions(ringlet_app PRIVATE CPPHTTPLIB_ZLIB_SUPPORT)
endif()
target_compile_options(ringlet_app PRIVATE -O1)
embed_text(ringlet_app serve/*.html)

# These run once, and are mostly their libraries' templates: optimising them would only slow the build.
set_source_files_properties(cli/arguments.cpp cli/train_flags.cpp program.cpp PROPERTIES COMPILE_OPTIONS -O0)
