find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)

# cpp-httplib is a header. Debian compiles its functions into a library, whose flags pkg-config then has.
pkg_check_modules(Httplib cpp-httplib)
find_path(HTTPLIB_FOLDER httplib.h HINTS ${Httplib_INCLUDE_DIRS} REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ringlet_app STATIC ${sources})
compile_by_folder(ringlet_app)
target_include_directories(ringlet_app SYSTEM PRIVATE ${HTTPLIB_FOLDER})
target_compile_options(ringlet_app PRIVATE -O1 ${Httplib_CFLAGS_OTHER} -DCPPHTTPLIB_ZLIB_SUPPORT)
target_link_libraries(ringlet_app PUBLIC ringlet_train
  PRIVATE CLI11::CLI11 ${Httplib_LINK_LIBRARIES} nlohmann_json::nlohmann_json ZLIB::ZLIB)
embed_text(ringlet_app serve/*.html)

# This runs once, and is mostly CLI11's templates: optimising it would only slow the build.
set_source_files_properties(cli/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
