add_executable(unit_tests autograd_test.cpp dist_test.cpp gradient_test.cpp io_test.cpp placement_test.cpp)
target_link_libraries(unit_tests PRIVATE ringlet_dist ringlet_io ringlet_models GTest::gmock_main)
target_compile_options(unit_tests PRIVATE -O0)  # Builds faster, and the loops are all in the libraries.
add_test(NAME unit COMMAND unit_tests)
