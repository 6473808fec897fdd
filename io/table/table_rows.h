#pragma once

#include <map>

#include "io/data/dataset.h"
#include "io/table/decimal_marks.h"
#include "io/table/stored_rows.h"
#include "io/table/table_layout.h"

namespace ringlet {

// The different texts of a column, numbered in order of appearance. A text may have several spellings in Unicode.
struct Dictionary {
  std::map<std::string, int64_t, std::less<>> numbers;
  std::vector<std::string> texts;
  std::vector<int64_t> first_rows;
};

// One split of a table, with a double for each cell: its number, its text's number in the column's dictionary, or NaN
// if it is empty. Rows are read before there is an encoding, and are expanded to features only when asked for.
class TableRows : public Dataset {
 public:
  enum class Use { fitting, scoring, predicting };  // Fitting limits the levels, and predicting needs no target.

  TableRows(TableLayout layout, Use use);
  void add_file(const CsvText& file);
  void finish() { rows_.map(); }  // After the last file.

  // For fitting an encoding. The target is the column after the inputs, and is held after any logarithm.
  void read_cells(int64_t row, std::span<double> cells) const { rows_.read(row, cells); }
  const Dictionary& dictionary(size_t column) const { return dictionaries_[column]; }

  // Makes it ready to be read as a Dataset, with the encoding and the classes of `data`, to which it may add a note.
  void adopt(const TableEncoding& encoding, Data& data);
  // After that: refuses a column that is unknown or empty in each of several rows.
  void require_known_values(const std::string& location) const;

  int64_t size() const override { return rows_.size(); }
  int32_t label(int64_t row) const override;
  float target(int64_t row) const override;
  void read(int64_t row, std::span<uint8_t> sample) const override;
  void prefetch(int64_t row) const override;
  bool in_memory() const override { return rows_.in_memory(); }
  std::string where(int64_t row) const override { return rows_.where(row); }
  std::string id(int64_t row) const override { return rows_.id(row); }
  std::vector<std::string> unknown_levels(int64_t row) const override;
  const std::string& id_column() const { return id_column_; }

 private:
  double parse_input(const CsvReader& reader, DecimalMarks& marks, size_t column, std::string_view cell);
  double parse_target(const CsvReader& reader, DecimalMarks& marks, std::string_view cell);
  int64_t look_up(const CsvReader& reader, size_t column, std::string_view text);

  TableLayout layout_;
  Use use_;
  StoredRows<double> rows_;
  std::vector<double> targets_;  // Again, because they are asked for without the rows.
  std::vector<Dictionary> dictionaries_;
  std::vector<bool> filled_;  // Whether any row has a value in an input.
  std::string id_column_;     // Only when predicting.

  TableEncoding encoding_;
  std::vector<std::vector<double>> codes_;  // For each input, the encoding's code of each text in its dictionary.
  std::vector<int32_t> labels_;             // The class of each text in the target's dictionary.
};

}  // namespace ringlet
