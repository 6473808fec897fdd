#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/data/byte_store.h"
#include "io/table/csv_reader.h"

namespace ringlet {

// What the rows of CSV files were parsed to, all of one size, and where each came from.
template <class Value>
class StoredRows {
 public:
  // `values` stand for the reader's current row, whose cell in `id_column` is kept too.
  void append(const CsvReader& reader, std::span<const Value> values, std::optional<int64_t> id_column) {
    if (id_column) {
      ids_.resize(size());  // An earlier file may have had none.
      ids_.emplace_back(reader.cells()[*id_column]);
    }
    if (files_.empty() || files_.back().name != reader.name()) files_.push_back({reader.name(), size()});
    lines_.push_back(reader.line());
    bytes_.append({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

  void read(int64_t row, std::span<Value> values) const {
    const auto bytes = static_cast<int64_t>(values.size_bytes());
    bytes_.read(row * bytes, values.data(), bytes);
  }

  // Its two ends. The CPU follows a longer row by itself.
  void prefetch(int64_t row, int64_t values) const {
    bytes_.prefetch(row * values * sizeof(Value));
    bytes_.prefetch((row + 1) * values * sizeof(Value) - 1);
  }

  void map() { bytes_.map(); }
  int64_t size() const { return std::ssize(lines_); }
  bool in_memory() const { return bytes_.in_memory(); }
  std::string id(int64_t row) const { return row < std::ssize(ids_) ? ids_[row] : ""; }

  std::string where(int64_t row) const {
    const auto after = std::ranges::upper_bound(files_, row, {}, &File::first_row);
    return fmt::format("{}:{}", std::prev(after)->name, lines_[row]);
  }

 private:
  struct File {
    std::string name;
    int64_t first_row = 0;
  };

  ByteStore bytes_;
  std::vector<File> files_;
  std::vector<int64_t> lines_;
  std::vector<std::string> ids_;
};

}  // namespace ringlet
