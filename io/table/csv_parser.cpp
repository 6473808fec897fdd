#include "io/table/csv_parser.h"

#include <csv.h>

#include <algorithm>

#include "engine/errors.h"
#include "io/table/cells.h"

namespace ringlet {
namespace {

constexpr size_t kLongestPiece = 16 << 10;  // The limits are checked between pieces.

// libcsv itself notices a row's end only after text, so it is asked to report every line end.
constexpr unsigned char kLenient = CSV_REPALL_NL;
constexpr unsigned char kStrict = kLenient | CSV_STRICT | CSV_STRICT_FINI;

void destroy(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

// Up to and with the first line end, so that a piece ends one row at most.
std::string_view first_piece(std::string_view text) {
  text = text.substr(0, kLongestPiece);
  for (const char ending : {'\n', '\r'}) {
    if (const size_t at = text.find(ending); at != std::string_view::npos) text = text.substr(0, at + 1);
  }
  return text;
}

}  // namespace

CsvParser::CsvParser(std::string name, char separator, TextSource source)
    : name_(std::move(name)), source_(std::move(source)), parser_(new csv_parser, destroy) {
  csv_init(parser_.get(), kStrict);
  csv_set_delim(parser_.get(), separator);
  csv_set_blk_size(parser_.get(), kLongestPiece);
}

bool CsvParser::next() {
  do {
    if (!parse_row()) return false;
  } while (text_.empty());

  cells_.resize(cell_ends_.size());
  size_t begin = 0;
  for (size_t i = 0; i < cells_.size(); ++i) {
    cells_[i] = {text_.data() + begin, cell_ends_[i] - begin};
    begin = cell_ends_[i];
  }
  return true;
}

bool CsvParser::parse_row() {
  text_.clear();
  cell_ends_.clear();
  row_line_ = next_line_;
  row_bytes_ = 0;
  row_ended_ = false;
  while (!row_ended_) {
    if (unread_.empty()) unread_ = source_();
    if (unread_.empty()) return finish();
    const std::string_view piece = first_piece(unread_);
    unread_.remove_prefix(piece.size());
    const bool completes_crlf = after_return_ && piece == "\n";
    if (piece.back() == '\r' || (piece.back() == '\n' && !completes_crlf)) ++next_line_;
    after_return_ = piece.back() == '\r';
    row_bytes_ += std::ssize(piece);
    parse(piece);
    check_limits();
  }
  return true;
}

void CsvParser::parse(std::string_view piece) {
  while (true) {
    piece.remove_prefix(csv_parse(parser_.get(), piece.data(), piece.size(), on_cell, on_row, this));
    if (piece.empty()) return;
    if (csv_error(parser_.get()) != CSV_EPARSE) throw std::bad_alloc();
    if (parser_->quoted != 0) {
      throw bad_input("{}:{}: column {} goes on after its closing quote; inside quotes, write a quote twice", name_,
                      row_line_, cell_ends_.size() + 1);
    }
    // A quote inside a bare cell, as in 5'11", can only be text.
    csv_set_opts(parser_.get(), kLenient);
    piece.remove_prefix(csv_parse(parser_.get(), piece.data(), 1, on_cell, on_row, this));
    csv_set_opts(parser_.get(), kStrict);
  }
}

// The last row may lack its line end.
bool CsvParser::finish() {
  if (csv_fini(parser_.get(), on_cell, on_row, this) != 0)
    throw bad_input("{}:{}: the quote that opens column {} is never closed", name_, row_line_, cell_ends_.size() + 1);
  check_limits();
  return row_ended_;
}

void CsvParser::check_limits() const {
  if (std::max(longest_cell_, parser_->entry_pos) > kMaxCsvCellBytes) {
    throw bad_input("{}:{}: a cell is over the limit of {} KiB{}", name_, row_line_, kMaxCsvCellBytes >> 10,
                    parser_->quoted != 0 ? "; is a closing quote missing?" : "");
  }
  if (std::ssize(cell_ends_) > kMaxCsvColumns)
    throw bad_input("{}:{}: the row is over the limit of {} columns", name_, row_line_, kMaxCsvColumns);
  if (row_bytes_ > kMaxCsvRowBytes)
    throw bad_input("{}:{}: the row is over the limit of {} MiB", name_, row_line_, kMaxCsvRowBytes >> 20);
}

void CsvParser::on_cell(void* text, size_t bytes, void* self) {
  auto& parser = *static_cast<CsvParser*>(self);
  parser.text_ += trimmed({static_cast<const char*>(text), bytes});
  parser.cell_ends_.push_back(parser.text_.size());
  parser.longest_cell_ = std::max(parser.longest_cell_, bytes);
}

void CsvParser::on_row(int /*ending*/, void* self) { static_cast<CsvParser*>(self)->row_ended_ = true; }

}  // namespace ringlet
