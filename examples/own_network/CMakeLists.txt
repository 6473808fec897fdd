# A project of its own: copy this folder to start yours. It uses an installed Ringlet, unless -DRINGLET_GIT=URL names a
# repository to fetch and build it from.
cmake_minimum_required(VERSION 3.22)
project(OwnNetwork LANGUAGES CXX)

if(RINGLET_GIT)
  include(FetchContent)
  set(RINGLET_TAG main CACHE STRING "The branch, tag or commit to fetch")
  FetchContent_Declare(Ringlet GIT_REPOSITORY ${RINGLET_GIT} GIT_TAG ${RINGLET_TAG})
  FetchContent_MakeAvailable(Ringlet)
else()
  find_package(Ringlet 0.1 REQUIRED)
endif()

add_executable(own_network main.cpp)
target_link_libraries(own_network PRIVATE Ringlet::ringlet)
