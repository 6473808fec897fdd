# The launcher, and in a folder beside it the libraries that it puts in place of NVIDIA's.
# labs/grader/simulator.py builds the launcher and libcudart too, with the same flags.
set(library_folder gpusim-lib)

function(add_stand_in name version)
  add_library(gpusim_${name} SHARED ${ARGN})
  set_target_properties(gpusim_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${library_folder}
    SKIP_BUILD_RPATH ON)
  target_include_directories(gpusim_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(gpusim_${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(gpusim_${name} PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(gpusim_${name} PRIVATE LINKER:--no-undefined)
  compile_by_folder(gpusim_${name})
  add_dependencies(gpusim gpusim_${name})
endfunction()

add_executable(gpusim launcher/main.cpp launcher/report.cpp)
target_include_directories(gpusim PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(gpusim PRIVATE GPUSIM_LIBRARY_FOLDER="${library_folder}"
  GPUSIM_RUNTIME="libcudart.so.${CUDAToolkit_VERSION_MAJOR}")
target_compile_options(gpusim PRIVATE -O0)  # It does little, and its libraries take long to optimise.
compile_by_folder(gpusim)
target_link_libraries(gpusim PRIVATE fmt::fmt)

file(GLOB sources CONFIGURE_DEPENDS instructions/*.cpp machine/*.cpp ptx/*.cpp runtime/*.cpp)
add_stand_in(cudart ${CUDAToolkit_VERSION_MAJOR} ${sources})

# Registers are raw bytes, integers wrap, and a multiply-add is fused only where the PTX says so.
target_compile_options(gpusim_cudart PRIVATE
  -fno-strict-aliasing -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition
  $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-march=x86-64-v3>)
configure_file(runtime/exports.map.in exports.map @ONLY)
target_link_options(gpusim_cudart PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)

add_stand_in(cuda 1 driver.cpp)

if(NCCL_FOUND)
  add_stand_in(nccl 2 nccl/board.cpp nccl/calls.cpp nccl/communicators.cpp nccl/exchange.cpp nccl/reduction.cpp)
  target_include_directories(gpusim_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_compile_options(gpusim_nccl PRIVATE -O1 -fwrapv)
  target_link_libraries(gpusim_nccl PRIVATE gpusim_cudart)
endif()
