#pragma once

#include "io/table/table_rows.h"

namespace ringlet {

constexpr int64_t kMaxFeatures = 200'000;

// The classes of the training files, sorted. With --classes N, whole numbers below N stand for the classes 0 to N - 1.
std::vector<std::string> fit_classes(const TableRows& table, const TableLayout& layout, std::optional<int64_t> given);

// The means, deviations and levels of data.train's rows, which are `table`'s. Adds its remarks to `data`.
TableEncoding fit_encoding(const TableRows& table, const TableLayout& layout, Data& data);

}  // namespace ringlet
