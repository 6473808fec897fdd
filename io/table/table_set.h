#pragma once

#include <functional>

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/data/split_files.h"

namespace ringlet {

// CSV files with a header and a target column, complete with the held-out rows, the classes and the encoding.
Data load_table(const SplitFiles& files, const DataOptions& options);

// Hands over each row of a CSV text. Without a header it has the encoding's columns, in their order.
void encode_csv(const TableEncoding& encoding, std::string_view text, const std::function<void(EncodedRow)>& take);

}  // namespace ringlet
