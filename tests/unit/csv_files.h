#pragma once

#include "io/data/splits.h"
#include "tests/unit/folder.h"

namespace ringlet {

struct CsvFiles : InFolder {
  SplitFiles files(const std::string& train, const std::string& test = "") const {
    SplitFiles found{.location = folder, .files = {{write("t.csv", train)}}};
    if (!test.empty()) found.files.push_back({write("test.csv", test), Part::test});
    return found;
  }
};

}  // namespace ringlet
