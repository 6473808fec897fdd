#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringlet {

constexpr int64_t kMaxCsvRowBytes = 8 << 20;
constexpr int64_t kMaxCsvCellBytes = 128 << 10;
constexpr int64_t kMaxCsvColumns = 200'000;  // Room for an image of 256x256x3.

// Gives the next piece of a text, valid until it is called again, and an empty one at the end.
using TextSource = std::function<std::string_view()>;

// Splits CSV text into cells, a row at a time and with line numbers. Cells are trimmed, and rows with nothing in them
// passed over. Where the separator is a space, any number of them count as one. This is our own code because Debian and
// conda-forge have no CSV library in common.
class CsvParser {
 public:
  CsvParser(std::string name, char separator, TextSource source, int64_t first_line = 1);

  bool next();  // False at the end.

  std::span<const std::string_view> cells() const { return cells_; }
  int64_t line() const { return row_line_; }  // Where the row begins, from 1.

 private:
  void read_row();
  void read_bare_cell();
  void read_quoted_cell();
  void add_to_cell(std::string_view text, bool is_quoted);
  void skip_spaces();

  bool at_end();
  bool at_cell_end();
  bool next_is(char c);
  bool ends_cell(char c) const { return c == separator_ || c == '\n' || c == '\r'; }
  std::string_view take_text();
  std::string_view take(size_t bytes);

  std::string name_;
  char separator_;
  TextSource source_;
  std::string_view unread_;
  bool after_return_ = false;  // Then a line feed is the rest of the same line end.
  int64_t next_line_;

  int64_t row_line_ = 0;
  int64_t row_bytes_ = 0;
  int64_t cell_begin_ = 0;  // In text_.
  std::string text_;        // The row's cells, end to end.
  std::vector<size_t> cell_ends_;
  std::vector<std::string_view> cells_;
};

}  // namespace ringlet
