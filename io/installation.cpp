#include "io/installation.h"

#include <dlfcn.h>

namespace ringlet {

std::filesystem::path installation_prefix() {
  static const char in_this_library = 0;
  Dl_info library{};
  dladdr(&in_this_library, &library);
  return std::filesystem::canonical(library.dli_fname).parent_path().parent_path();
}

}  // namespace ringlet
