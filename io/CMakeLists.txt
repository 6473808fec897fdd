find_package(ZLIB REQUIRED)

add_library(ringlet_io STATIC
  classes.cpp dataset.cpp idx.cpp idx_set.cpp model_file.cpp output_file.cpp paths.cpp safetensors.cpp sampler.cpp)
target_link_libraries(ringlet_io PUBLIC ringlet_engine PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
