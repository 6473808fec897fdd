#pragma once

#include <filesystem>
#include <string>

namespace ringlet {

std::string read_photo(const std::string& path);  // Still encoded. A file past the limit is refused.

}  // namespace ringlet
