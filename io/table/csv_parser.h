#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace ringlet {

constexpr int64_t kMaxCsvRowBytes = 8 << 20;
constexpr int64_t kMaxCsvCellBytes = 128 << 10;
constexpr int64_t kMaxCsvColumns = 200'000;  // Room for an image of 256x256x3.

// Gives the next piece of a text, valid until it is called again, and an empty one at the end.
using TextSource = std::function<std::string_view()>;

// libcsv, a row at a time and with line numbers. Cells are trimmed, and rows with nothing in them passed over.
class CsvParser {
 public:
  CsvParser(std::string name, char separator, TextSource source);

  bool next();  // False at the end.

  std::span<const std::string_view> cells() const { return cells_; }
  int64_t line() const { return row_line_; }  // Where the row begins, from 1.

 private:
  bool parse_row();
  void parse(std::string_view piece);
  bool finish();
  void check_limits() const;

  static void on_cell(void* text, size_t bytes, void* self);
  static void on_row(int ending, void* self);

  std::string name_;
  TextSource source_;
  std::unique_ptr<csv_parser, void (*)(csv_parser*)> parser_;
  std::string_view unread_;
  bool after_return_ = false;  // Then a line feed is the rest of the same line end.
  int64_t next_line_ = 1;

  int64_t row_line_ = 0;
  int64_t row_bytes_ = 0;
  bool row_ended_ = false;
  std::string text_;  // The row's cells, end to end.
  std::vector<size_t> cell_ends_;
  size_t longest_cell_ = 0;
  std::vector<std::string_view> cells_;
};

}  // namespace ringlet
