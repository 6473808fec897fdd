# What `cmake --install` and `cpack` deliver. The folders are fixed, because the library finds the rest from its own
# place: see io/installation.h.
include(CMakePackageConfigHelpers)

install(TARGETS ringlet_library EXPORT Ringlet DESTINATION lib)
foreach(library ringlet_cuda ringlet_vendor ringlet_vips)
  if(TARGET ${library})
    install(TARGETS ${library} DESTINATION lib)
  endif()
endforeach()
install(DIRECTORY data/mnist DESTINATION share/ringlet)
install(FILES LICENSE DESTINATION share/doc/ringlet)
install(FILES ${PROJECT_BINARY_DIR}/include/ringlet/ringlet.h DESTINATION include/ringlet)
install(EXPORT Ringlet NAMESPACE Ringlet:: FILE RingletTargets.cmake DESTINATION lib/cmake/Ringlet)
write_basic_package_version_file(RingletConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/RingletConfig.cmake ${PROJECT_BINARY_DIR}/RingletConfigVersion.cmake DESTINATION lib/cmake/Ringlet)
if(NOT PROJECT_IS_TOP_LEVEL)
  return()  # An outer project gets the library alone.
endif()

install(TARGETS ringlet train_mnist DESTINATION bin)

# gpusim keeps its stand-ins for NVIDIA's libraries beside it, where no loader looks. tools/run.sh does not build it.
if(TARGET gpusim)
  install(TARGETS gpusim DESTINATION lib/ringlet OPTIONAL)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/gpusim-lib DESTINATION lib/ringlet OPTIONAL USE_SOURCE_PERMISSIONS)
  install(CODE [[
    if(EXISTS "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/ringlet/gpusim")
      file(CREATE_LINK ../lib/ringlet/gpusim "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/gpusim" SYMBOLIC)
    endif()]])
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_NAME ringlet)
set(CPACK_PACKAGE_CONTACT Ringlet)
set(CPACK_PACKAGE_VENDOR Ringlet)
set(CPACK_PACKAGE_DESCRIPTION "Trains small networks on the CPU or on GPUs, alone or on the ranks of an MPI job.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, libfmt-dev")
include(CPack)
