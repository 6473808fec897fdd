# What find_package(Ringlet) reads. It defines Ringlet::ringlet.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/RingletTargets.cmake)
