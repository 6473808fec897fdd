// NCCL's element types, and arithmetic on them.
#pragma once

#include <nccl.h>

#include <array>
#include <cstddef>

namespace gpusim {

constexpr bool is_known(ncclDataType_t type) { return type >= ncclInt8 && type <= ncclBfloat16; }
constexpr size_t size_of(ncclDataType_t type) { return std::array{1, 1, 4, 4, 8, 8, 2, 4, 8, 2}[type]; }

constexpr const char* name_of(ncclDataType_t type) {
  return std::array{"int8", "uint8", "int32", "uint32", "int64", "uint64", "f16", "f32", "f64", "bf16"}[type];
}

// Combines `parts` adjacent arrays of `count` elements into the first, rounding after each as a ring does.
void reduce(void* arrays, int parts, size_t count, ncclDataType_t type, ncclRedOp_t op);

}  // namespace gpusim
