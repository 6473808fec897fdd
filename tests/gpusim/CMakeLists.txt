# These tests are about the simulator, so they run under it even where there is a GPU.
find_package(nlohmann_json REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
include_directories(${PROJECT_SOURCE_DIR})

# A CUDA program named for its source file.
function(add_cuda_program source architectures)
  cmake_path(GET source STEM name)
  add_executable(gpusim_${name} ${source})
  set_target_properties(gpusim_${name} PROPERTIES OUTPUT_NAME ${name} CUDA_ARCHITECTURES "${architectures}")
  target_link_libraries(gpusim_${name} PRIVATE ${ARGN})
  add_dependencies(gpusim_${name} gpusim)
endfunction()

add_cuda_program(planted_bugs.cu 80-virtual)
add_cuda_program(planted_global_races.cu 80-virtual)
add_cuda_program(planted_hopper_bugs.cu 90a-virtual)
add_cuda_program(transpose.cu 80-virtual)

add_custom_command(OUTPUT student DEPENDS student.cu
  COMMAND ${CMAKE_CUDA_COMPILER} -arch=sm_80 -cudart shared --no-compress -lineinfo
          ${CMAKE_CURRENT_SOURCE_DIR}/student.cu -o student)
add_custom_target(gpusim_student DEPENDS student)

add_executable(gpusim_test checks_test.cpp launcher_test.cpp)
target_compile_definitions(gpusim_test PRIVATE GPUSIM="$<TARGET_FILE:gpusim>"
  PROGRAM_FOLDER="${CMAKE_CURRENT_BINARY_DIR}" SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(gpusim_test PRIVATE -O0)
compile_by_folder(gpusim_test)
target_link_libraries(gpusim_test PRIVATE GTest::gmock_main nlohmann_json::nlohmann_json)
add_dependencies(gpusim_test gpusim_planted_bugs gpusim_planted_global_races gpusim_planted_hopper_bugs
  gpusim_transpose gpusim_student)
gtest_discover_tests(gpusim_test TEST_PREFIX gpusim. PROPERTIES TIMEOUT 120)

add_cuda_program(instructions_test.cu 90a-virtual GTest::gtest_main)
add_test(NAME gpusim.Instructions COMMAND gpusim --arch sm_90a -- $<TARGET_FILE:gpusim_instructions_test>)

add_cuda_program(runtime_test.cu "75;80;89-real;90a" GTest::gtest_main)
foreach(arch sm_75 sm_80 sm_89 sm_90a)
  add_test(NAME gpusim.Runtime.${arch} COMMAND gpusim --gpus 2 --arch ${arch} -- $<TARGET_FILE:gpusim_runtime_test>)
endforeach()
if(NCCL_FOUND)
  add_cuda_program(nccl_test.cpp OFF GTest::gmock_main CUDA::cudart NCCL::nccl)
  target_compile_options(gpusim_nccl_test PRIVATE -O0)
  add_test(NAME gpusim.Nccl COMMAND gpusim --gpus 3 -- $<TARGET_FILE:gpusim_nccl_test>)
  set_tests_properties(gpusim.Nccl PROPERTIES TIMEOUT 120)
endif()

if(RINGLET_SLOW_TESTS)
  find_path(CUTLASS_INCLUDE_DIR cutlass/cutlass.h HINTS ${CUTLASS_ROOT} ENV CUTLASS_ROOT PATH_SUFFIXES include)
endif()

function(add_cutlass_test name arch)
  add_cuda_program(cutlass/${name}_test.cu ${arch}-virtual GTest::gtest_main CUDA::cuda_driver)
  target_include_directories(gpusim_${name}_test SYSTEM PRIVATE ${CUTLASS_INCLUDE_DIR})
  add_test(NAME gpusim.Cutlass.${name} COMMAND gpusim --arch sm_${arch} -- $<TARGET_FILE:gpusim_${name}_test>)
  set_tests_properties(gpusim.Cutlass.${name} PROPERTIES LABELS slow)
endfunction()

if(RINGLET_SLOW_TESTS AND CUTLASS_INCLUDE_DIR)
  add_cutlass_test(sm80 80)
  add_cutlass_test(sm90_gradients 90a)
  add_cutlass_test(sm90_wgmma 90a)
  add_cutlass_test(sm90 90a)
  add_cutlass_test(sm90_conv 90a)
  add_cutlass_test(sm90_copy 90a)
elseif(RINGLET_SLOW_TESTS)
  add_test(NAME gpusim.Cutlass COMMAND ${CMAKE_COMMAND} -E echo "CUTLASS's headers were not found; set CUTLASS_ROOT")
  set_tests_properties(gpusim.Cutlass PROPERTIES LABELS slow SKIP_REGULAR_EXPRESSION "not found")
endif()
