find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(unit_tests PRIVATE Ringlet::ringlet GTest::gmock_main rapidcheck)
target_compile_options(unit_tests PRIVATE -O0)  # Builds faster, and the loops are all in the libraries.
compile_by_folder(unit_tests)
add_test(NAME unit COMMAND unit_tests)
