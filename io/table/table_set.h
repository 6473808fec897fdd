#pragma once

#include <functional>

#include "io/table/csv_files.h"

namespace ringlet {

// CSV files with a header and a target column, complete with the held-out rows, the classes and the encoding.
Data load_table(std::vector<CsvFile> files, const std::string& location, const DataOptions& options);

// Hands over each row of a CSV text. Without a header it has the encoding's columns, in their order.
void encode_csv(const TableEncoding& encoding, std::string_view text, const std::function<void(EncodedRow)>& take);

}  // namespace ringlet
