#pragma once

#include "io/data/splits.h"
#include "io/table/csv_reader.h"

namespace ringlet {

struct CsvFile {
  CsvText text;
  Split Data::* split = nullptr;  // Where its rows belong.
};

std::vector<CsvFile> csv_files(const SplitFiles& files);

// For a file that has no labels: its rows can only be predicted.
void set_aside(CsvFile& file, Data& data);

}  // namespace ringlet
