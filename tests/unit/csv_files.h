#pragma once

#include <unistd.h>

#include <fstream>

#include "io/data/split_files.h"
#include "tests/unit/support.h"

namespace ringlet {

// A folder for a test's CSV files.
struct CsvFiles : testing::Test {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / fmt::format("ringlet-csv-test-{}", getpid());

  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path write(const std::string& text, const std::string& name = "t.csv") const {
    std::ofstream(folder / name, std::ios::binary) << text;
    return folder / name;
  }

  SplitFiles files(const std::string& train, const std::string& test = "") const {
    SplitFiles found{.location = folder, .train = {write(train)}};
    if (!test.empty()) found.test = {write(test, "test.csv")};
    return found;
  }
};

}  // namespace ringlet
