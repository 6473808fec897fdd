#pragma once

#include <filesystem>
#include <vector>

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/data/split_files.h"

namespace ringlet {

struct CsvFile {
  std::filesystem::path path;
  Split Data::* split = nullptr;  // Where its rows belong.
};

// A data set's files, those for training first, without the sample submission that Kaggle puts beside them.
std::vector<CsvFile> csv_files(const SplitFiles& files, Purpose purpose);

// For a file that has no labels: its rows can only be predicted.
void set_aside(CsvFile& file, Data& data);

// Whether the splits that the purpose needs have any of these files.
bool can_serve(const std::vector<CsvFile>& files, Purpose purpose);

}  // namespace ringlet
