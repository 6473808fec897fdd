find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy>=1.0)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS reference/*.cpp cpu/*.cpp)
add_library(ringlet_kernels STATIC host_backend.cpp ${sources})
target_include_directories(ringlet_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(ringlet_kernels PRIVATE fmt::fmt PkgConfig::Highway Threads::Threads)

# The kernels are compiled for AVX-512, AVX2, NEON and one of Highway's two portable fallbacks. Its other targets, of
# which each release has more, are not worth their compile time or have vectors of no fixed size. Public, so that tests
# see the same list.
target_compile_definitions(ringlet_kernels PUBLIC
  "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)")

if(RINGLET_CUDA)
  add_subdirectory(cuda)
else()
  target_sources(ringlet_kernels PRIVATE no_cuda.cpp)
endif()

# Highway compiles a file by including it again for each instruction set, so the CPU's kernels stay apart.
list(FILTER sources INCLUDE REGEX "/kernels/cpu/")
set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
compile_by_folder(ringlet_kernels)
