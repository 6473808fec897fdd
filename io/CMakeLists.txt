find_package(PkgConfig REQUIRED)
find_package(PNG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(Isal REQUIRED IMPORTED_TARGET libisal)  # For CRC-32C.
find_library(CSV_LIBRARY csv REQUIRED)

# What protoc writes is kept apart, as a system header, because it does not meet our warnings.
file(GLOB messages CONFIGURE_DEPENDS proto/*.proto)
add_library(ringlet_messages STATIC ${messages})
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
protobuf_generate(TARGET ringlet_messages APPEND_PATH PROTOC_OUT_DIR ${generated})
target_include_directories(ringlet_messages SYSTEM PUBLIC ${generated})
target_link_libraries(ringlet_messages PUBLIC protobuf::libprotobuf-lite)
target_compile_options(ringlet_messages PRIVATE -w -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/vips\\.cpp$")
add_library(ringlet_io STATIC ${sources})
compile_by_folder(ringlet_io)
target_link_libraries(ringlet_io PUBLIC ringlet_engine
  PRIVATE ringlet_messages nlohmann_json::nlohmann_json PkgConfig::Isal PNG::PNG Threads::Threads ZLIB::ZLIB ${CSV_LIBRARY}
          ${CMAKE_DL_LIBS})

# libvips is linked to a module alone, which a program opens when it meets its first encoded image.
option(RINGLET_IMAGES "Decode JPEG, PNG and other image files (needs libvips)" ON)
set(vips_module "")
if(RINGLET_IMAGES)
  pkg_check_modules(Vips REQUIRED IMPORTED_TARGET vips>=8.12)
  add_library(ringlet_vips MODULE image/vips.cpp)
  set_target_properties(ringlet_vips PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(ringlet_vips PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(ringlet_vips PRIVATE PkgConfig::Vips fmt::fmt)
  add_dependencies(ringlet_io ringlet_vips)
  set(vips_module $<TARGET_FILE:ringlet_vips>)
endif()
set_source_files_properties(image/decode.cpp PROPERTIES COMPILE_DEFINITIONS RINGLET_VIPS_MODULE="${vips_module}")
