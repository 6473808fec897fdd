#pragma once

#include "io/data/split_files.h"
#include "tests/unit/folder.h"

namespace ringlet {

struct CsvFiles : InFolder {
  SplitFiles files(const std::string& train, const std::string& test = "") const {
    SplitFiles found{.location = folder, .train = {write("t.csv", train)}};
    if (!test.empty()) found.test = {write("test.csv", test)};
    return found;
  }
};

}  // namespace ringlet
