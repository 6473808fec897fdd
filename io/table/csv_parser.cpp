#include "io/table/csv_parser.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/cells.h"

namespace ringlet {

CsvParser::CsvParser(std::string name, char separator, TextSource source, int64_t first_line)
    : name_(std::move(name)), separator_(separator), source_(std::move(source)), next_line_(first_line) {}

bool CsvParser::next() {
  do {
    if (at_end()) return false;
    read_row();
  } while (std::ranges::all_of(cells_, std::ranges::empty));
  return true;
}

void CsvParser::read_row() {
  text_.clear();
  cell_ends_.clear();
  row_line_ = next_line_;
  row_bytes_ = 0;
  do {
    if (std::ssize(cell_ends_) == kMaxCsvColumns)
      throw bad_input("{}:{}: the row is over the limit of {} columns", name_, row_line_, kMaxCsvColumns);
    cell_begin_ = std::ssize(text_);
    skip_spaces();
    if (next_is('"')) {
      read_quoted_cell();
    } else {
      read_bare_cell();
    }
    cell_ends_.push_back(text_.size());
  } while (!at_end() && take(1)[0] == separator_);  // Otherwise it was a line end. The \n of \r\n makes an empty row.

  cells_.resize(cell_ends_.size());
  size_t begin = 0;
  for (size_t i = 0; i < cells_.size(); ++i) {
    cells_[i] = trimmed({text_.data() + begin, cell_ends_[i] - begin});
    begin = cell_ends_[i];
  }
}

// A quote in here, as in 5'11", can only be text.
void CsvParser::read_bare_cell() {
  while (!at_cell_end()) add_to_cell(take_text(), false);
}

// Anything is text up to the closing quote, and two quotes stand for one.
void CsvParser::read_quoted_cell() {
  const size_t column = cell_ends_.size() + 1;
  take(1);
  while (true) {
    if (at_end()) throw bad_input("{}:{}: the quote that opens column {} is never closed", name_, row_line_, column);
    if (next_is('"')) {
      take(1);
      if (!next_is('"')) break;
    }
    add_to_cell(take_text(), true);
  }
  if (separator_ != ' ') skip_spaces();
  if (!at_cell_end()) {
    throw bad_input("{}:{}: column {} goes on after its closing quote; inside quotes, write a quote twice", name_,
                    row_line_, column);
  }
}

// What follows runs for every cell, and so is inline.

inline void CsvParser::add_to_cell(std::string_view text, bool is_quoted) {
  text_ += text;
  if (std::ssize(text_) - cell_begin_ > kMaxCsvCellBytes) {
    throw bad_input("{}:{}: a cell is over the limit of {} KiB{}", name_, row_line_, kMaxCsvCellBytes >> 10,
                    is_quoted ? "; is a closing quote missing?" : "");
  }
}

inline void CsvParser::skip_spaces() {
  while (!at_end() && (unread_[0] == ' ' || (unread_[0] == '\t' && separator_ != '\t'))) take(1);
}

// If not, unread_ begins with the next character.
inline bool CsvParser::at_end() {
  if (unread_.empty()) unread_ = source_();
  return unread_.empty();
}

inline bool CsvParser::at_cell_end() { return at_end() || ends_cell(unread_[0]); }

inline bool CsvParser::next_is(char c) { return !at_end() && unread_[0] == c; }

// The next character, and the ordinary ones that follow it in this piece. So a line end can only come first.
inline std::string_view CsvParser::take_text() {
  const auto is_special = [this](char c) { return c == '"' || ends_cell(c); };
  return take(std::find_if(unread_.begin() + 1, unread_.end(), is_special) - unread_.begin());
}

inline std::string_view CsvParser::take(size_t bytes) {
  const std::string_view text = unread_.substr(0, bytes);
  unread_.remove_prefix(bytes);
  if (text[0] == '\r' || (text[0] == '\n' && !after_return_)) ++next_line_;
  after_return_ = text.back() == '\r';
  row_bytes_ += std::ssize(text);
  if (row_bytes_ > kMaxCsvRowBytes)
    throw bad_input("{}:{}: the row is over the limit of {} MiB", name_, row_line_, kMaxCsvRowBytes >> 20);
  return text;
}

}  // namespace ringlet
