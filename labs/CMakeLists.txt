# Each lab's grade.py builds its checks. This target only tells editors and clang-tidy how they compile.
add_library(lab_checks OBJECT EXCLUDE_FROM_ALL
  check.cpp conv_backward/checks.cpp ring/checks.cpp sharded_adam/checks.cpp tape/checks.cpp)
target_include_directories(lab_checks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(lab_checks PRIVATE fmt::fmt)
if(RINGLET_CUDA)
  target_sources(lab_checks PRIVATE matmul/checks.cpp softmax/checks.cpp)
  target_link_libraries(lab_checks PRIVATE CUDA::cudart)
endif()
