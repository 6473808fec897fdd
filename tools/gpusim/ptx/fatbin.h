// Reads the container in which nvcc embeds the PTX and machine code of one source file.
#pragma once

#include <string_view>

namespace gpusim {

// The PTX that a GPU of this version would compile, or nothing if there is none.
// `wrapper` is the argument of __cudaRegisterFatBinary.
std::string_view find_ptx(const void* wrapper, int version);

// Registers per thread of a kernel in the machine code for this version, or 0 if there is no such code.
int find_register_count(const void* wrapper, int version, std::string_view kernel);

}  // namespace gpusim
