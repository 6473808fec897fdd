#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

#include "engine/errors.h"

namespace ringlet {

inline void require(bool condition) {
  if (!condition) std::abort();
}

// The path of a file in memory that holds these bytes, until the next call.
inline const std::string& as_file(std::string_view bytes) {
  static const std::string path = fmt::format("/proc/self/fd/{}", memfd_create("fuzz", 0));
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

// Whatever the input, the only way to fail is to blame it.
inline void load_or_refuse(const auto& load) {
  try {
    load();
  } catch (const Error& error) {
    require(error.cause() == Error::Cause::bad_input);
  }
}

}  // namespace ringlet
