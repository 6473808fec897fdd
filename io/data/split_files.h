#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ringlet {

// The files of one data set, each list sorted. Files whose names say no split are for training.
struct SplitFiles {
  std::string location;
  std::vector<std::filesystem::path> train;
  std::vector<std::filesystem::path> validation;
  std::vector<std::filesystem::path> test;
};

}  // namespace ringlet
