#pragma once

#include <filesystem>
#include <memory>

#include "engine/errors.h"
#include "io/table/csv_parser.h"

namespace ringlet {

// A file, or what is read like one. It can be opened any number of times.
struct CsvText {
  std::string name;
  std::function<TextSource()> open;
  int64_t first_line = 1;
};

CsvText csv_text(const std::filesystem::path& path);  // It may be gzipped.

// The rows of a CSV file as people save them, all of one width. The separator is found from the first rows.
//
//   CsvReader reader(path);  // Stands on the first row, which may be a header.
//   while (reader.next()) use(reader.cells());
class CsvReader {
 public:
  // Only a file may have a title above its header, or spaces between its cells.
  explicit CsvReader(const CsvText& file);
  explicit CsvReader(const std::filesystem::path& path) : CsvReader(csv_text(path)) {}
  // A text starts with its first row, and must outlive the reader.
  CsvReader(std::string name, std::string_view text);
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;

  bool next();  // False at the end.

  std::span<const std::string_view> cells() const { return parser_->cells().first(columns_); }
  int64_t line() const { return parser_->line(); }
  const std::string& name() const { return name_; }
  char separator() const { return separator_; }

  // Unless set, the width is that of the first row, up to its last cell that is not empty.
  int64_t columns() const { return columns_; }
  void set_columns(int64_t columns);

  // An error that names the file and the row's line.
  Error error(std::string_view problem) const { return bad_input("{}:{}: {}", name_, line(), problem); }

 private:
  CsvReader(std::string name, TextSource source, bool is_file, int64_t first_line);
  void check_width() const;

  std::string name_;
  std::string head_;  // The start of the text, which is read once for each separator that it might have.
  char separator_ = ',';
  std::unique_ptr<CsvParser> parser_;
  int64_t columns_ = 0;
};

}  // namespace ringlet
