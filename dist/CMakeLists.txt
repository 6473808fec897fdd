find_package(MPI REQUIRED COMPONENTS C)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "nccl[^/]*$")
add_library(ringlet_dist STATIC ${sources})
target_compile_definitions(ringlet_dist PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(ringlet_dist PUBLIC ringlet_engine
  PRIVATE ${CMAKE_DL_LIBS} MPI::MPI_C nlohmann_json::nlohmann_json Threads::Threads)

if(RINGLET_CUDA AND NCCL_FOUND)
  target_sources(ringlet_dist PRIVATE nccl_link.cpp)
  target_link_libraries(ringlet_dist PRIVATE NCCL::nccl CUDA::cudart)
else()
  target_sources(ringlet_dist PRIVATE no_nccl.cpp)
endif()
compile_by_folder(ringlet_dist)
