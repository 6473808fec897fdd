#pragma once

#include <functional>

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

// CSV files with a header and a target column, complete with the held-out rows, the classes and the encoding.
Data load_table(std::vector<CsvFile> files, const std::string& location, const DataOptions& options);

// Hands over each row of a CSV text. Without a header it has the encoding's columns, in their order.
void encode_csv(const TableEncoding& encoding, std::string_view text, const std::function<void(EncodedRow)>& take);

}  // namespace ringlet
