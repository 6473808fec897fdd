# Ringlet::ringlet, the library that users link: every layer in one shared library, and one header.

# The public API, in order of inclusion. Whatever these declare is a promise, so add to them with care.
set(public_headers
  kernels/error.h kernels/view.h kernels/shapes.h kernels/step.h kernels/devices.h
  engine/errors.h engine/pool.h engine/tensor.h engine/tape.h engine/context.h engine/op.h
  engine/module.h engine/recipe.h engine/model.h engine/gradient_check.h
  ops/ops.h ops/layers.h models/models.h
  io/model/onnx/graph.h dist/transport.h dist/collectives.h dist/ring.h
  app/program.h train/by_hand.h)

# They are joined into <ringlet/ringlet.h>. So files can move, and no folder named "models" or "io" gets onto a user's
# include path.
set(joined "")
set(so_far "")
foreach(header ${public_headers})
  file(READ ${PROJECT_SOURCE_DIR}/${header} text)
  foreach(earlier ${so_far})
    string(REPLACE "#include \"${earlier}\"\n" "" text "${text}")
  endforeach()
  if(text MATCHES "#include \"([^\"]*)\"")
    message(FATAL_ERROR "${header} is public, so it may not include ${CMAKE_MATCH_1}, which is private or comes later")
  endif()
  string(REPLACE "#pragma once\n" "" text "${text}")
  string(APPEND joined "\n// ---- ${header} ----\n${text}")
  list(APPEND so_far ${header})
endforeach()
string(REGEX REPLACE "\n\n+" "\n\n" joined "${joined}")
configure_file(${CMAKE_CURRENT_LIST_DIR}/ringlet.h.in include/ringlet/ringlet.h @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})

set(layers ringlet_kernels ringlet_engine ringlet_ops ringlet_models ringlet_dist ringlet_io ringlet_train ringlet_app)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(ringlet_library SHARED ${objects})
add_library(Ringlet::ringlet ALIAS ringlet_library)
set_target_properties(ringlet_library PROPERTIES OUTPUT_NAME ringlet EXPORT_NAME ringlet SOVERSION ${PROJECT_VERSION})
target_link_libraries(ringlet_library PUBLIC fmt::fmt PRIVATE ${layers})
target_compile_features(ringlet_library PUBLIC cxx_std_20)
target_include_directories(ringlet_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include> $<INSTALL_INTERFACE:include>)

# The library looks for MNIST beside itself, so the build folder has it where an installation does.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/ringlet)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/data/mnist ${PROJECT_BINARY_DIR}/share/ringlet/mnist SYMBOLIC)
