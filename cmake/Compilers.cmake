# Language levels, warnings and CUDA targets for the whole tree.

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O3)  # The build type is the outer project's to choose, but nobody wants unoptimised kernels.
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})  # For the modules that are opened at run time.
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # A cluster's MPI and CUDA are seldom in the system's folders.

# The layers end up in a shared library. Within a file, the compiler may still inline their functions.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)

# Options are structs whose unnamed fields keep their defaults, so a missing initialiser is no mistake.
set(warnings -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${RINGLET_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

if(RINGLET_CUDA)
  set(builds_for_all OFF)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(builds_for_all ON)
    set(CMAKE_CUDA_ARCHITECTURES 75 80 86-real 89-real 90a)  # gpusim, and GPUs that are not named, take the PTX.
  elseif(NOT PROJECT_IS_TOP_LEVEL AND CMAKE_CUDA_ARCHITECTURES STREQUAL "75")
    list(APPEND CMAKE_CUDA_ARCHITECTURES 80)  # 75 is CMake's default, and lacks the tensor-core kernels of newer GPUs.
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  find_package(CUDAToolkit 12.4 REQUIRED)
  find_package(NCCL 2.21)
  if(builds_for_all AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
  add_link_options(LINKER:--enable-new-dtags)  # Else, as under conda, gpusim could not put its libraries first.

  # CMake 3.25 does not know nvcc's flag for C++20, which it wants where a target mixes C++ and CUDA.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")

  # gpusim stands in for the shared runtime, and reads uncompressed PTX with line numbers.
  set(nvcc_flags -std=c++20 --expt-relaxed-constexpr --no-compress -lineinfo -Xcompiler=-Wall
                 $<$<BOOL:${RINGLET_WERROR}>:--Werror=all-warnings>)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
endif()
