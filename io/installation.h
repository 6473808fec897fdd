#pragma once

#include <filesystem>

namespace ringlet {

// The folder that holds lib/libringlet.so, wherever it has been moved. A build folder has the same layout.
std::filesystem::path installation_prefix();

}  // namespace ringlet
