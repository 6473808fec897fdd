#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/unit/support.h"

namespace ringlet {

// Gives each test an empty folder for its files.
struct InFolder : testing::Test {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / fmt::format("ringlet-unit-test-{}", getpid());

  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path write(const std::string& name, const std::string& bytes) const {
    std::filesystem::remove(folder / name);  // Overwriting a file would wait for the disk.
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }
};

}  // namespace ringlet
