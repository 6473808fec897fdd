find_package(CLI11 REQUIRED)

add_library(ringlet_train STATIC
  console.cpp evaluator.cpp feeder.cpp flags.cpp overview.cpp plan.cpp program.cpp run_folder.cpp score.cpp trainer.cpp)
target_link_libraries(ringlet_train PUBLIC ringlet_dist ringlet_io ringlet_ops
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# These run once, and are mostly their libraries' templates: optimising them would only slow the build.
set_source_files_properties(flags.cpp program.cpp run_folder.cpp PROPERTIES COMPILE_OPTIONS -O0)
