find_package(PkgConfig REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_program(PROTOC protoc REQUIRED)
pkg_check_modules(Protobuf REQUIRED IMPORTED_TARGET protobuf-lite)  # CMake's own module cannot link protobuf 4 or later.
pkg_check_modules(Isal REQUIRED IMPORTED_TARGET libisal)  # For CRC-32C.
pkg_check_modules(Utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)  # For .npz files.

# What protoc writes is kept apart, as a system header, because it does not meet our warnings.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB messages CONFIGURE_DEPENDS proto/*.proto)
list(TRANSFORM messages REPLACE ".*/(.*)\\.proto" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE message_sources)
add_custom_command(OUTPUT ${message_sources} DEPENDS ${messages} VERBATIM
  COMMAND ${PROTOC} --cpp_out ${generated} -I ${CMAKE_CURRENT_SOURCE_DIR}/proto ${messages})
add_library(ringlet_messages STATIC ${message_sources})
target_include_directories(ringlet_messages SYSTEM PUBLIC ${generated})
target_link_libraries(ringlet_messages PUBLIC PkgConfig::Protobuf)
target_compile_options(ringlet_messages PRIVATE -w -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/vips\\.cpp$")
add_library(ringlet_io STATIC ${sources})
compile_by_folder(ringlet_io)
target_link_libraries(ringlet_io PUBLIC ringlet_engine absl::strings
  PRIVATE ringlet_messages nlohmann_json::nlohmann_json PkgConfig::Isal PkgConfig::Utf8proc
          PkgConfig::Zip PNG::PNG Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})

# libvips is linked to a module alone, which a program opens when it meets its first encoded image.
option(RINGLET_IMAGES "Decode JPEG, PNG and other image files (needs libvips)" ON)
if(RINGLET_IMAGES)
  pkg_check_modules(Vips REQUIRED IMPORTED_TARGET vips>=8.12)
  add_library(ringlet_vips MODULE image/vips.cpp)
  target_include_directories(ringlet_vips PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(ringlet_vips PRIVATE PkgConfig::Vips fmt::fmt)
  add_dependencies(ringlet_io ringlet_vips)
endif()
