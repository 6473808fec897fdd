#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace ringlet {

// The wanted files that a file, a folder or a glob stands for, sorted. Folders are searched two levels down, as far as
// torchvision's MNIST/raw, and the first level that has any wins. Hidden files are left out.
std::vector<std::filesystem::path> files_under(const std::string& path,
                                               const std::function<bool(const std::filesystem::path&)>& wanted);

}  // namespace ringlet
