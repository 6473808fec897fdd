#include "io/table/csv_reader.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <utility>

#include "io/cells.h"
#include "io/foreign.h"

namespace ringlet {
namespace {

constexpr size_t kBlockBytes = 64 << 10;
constexpr int64_t kDialectRows = 50;  // So many are looked at for the separator and a title.

TextSource source_of(const std::filesystem::path& path) {
  const std::shared_ptr<gzFile_s> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw bad_input("{}: {}", path.string(), std::strerror(errno));
  return [file, block = std::string(kBlockBytes, '\0')]() mutable {
    const size_t bytes = gzfread(block.data(), 1, block.size(), file.get());
    int status = Z_OK;
    const char* problem = gzerror(file.get(), &status);  // Starts with the file's name.
    if (status != Z_OK) throw bad_input("{} (the file is cut short, damaged or unreadable)", problem);
    return std::string_view(block.data(), bytes);
  };
}

TextSource source_of(std::string_view text) {
  return [text]() mutable {
    const std::string_view block = text.substr(0, kBlockBytes);
    text.remove_prefix(block.size());
    return block;
  };
}

// Enough to find the dialect by, even if a line ends with two characters. Without a byte order mark.
std::string read_head(const TextSource& source) {
  std::string head;
  int64_t line_ends = 0;
  while (line_ends < 2 * kDialectRows && std::ssize(head) < 2 * kMaxCsvRowBytes) {
    const std::string_view block = source();
    if (block.empty()) break;
    line_ends += std::ranges::count_if(block, [](char c) { return c == '\n' || c == '\r'; });
    head += block;
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (head.starts_with(kByteOrderMark)) head.erase(0, kByteOrderMark.size());
  return head;
}

void refuse_other_formats(const std::string& name, std::string_view head) {
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF"))
    throw bad_input("{}: it is UTF-16 text; save it as \"CSV UTF-8\"", name);
  if (head.starts_with("PK\3\4"))
    throw bad_input("{}: it is a zip archive or an Excel workbook; unpack it, or save it as CSV", name);
  const std::string start = absl::AsciiStrToLower(std::string(head.substr(0, kTellingBytes)));
  const std::string instead = what_it_is_instead(head.substr(0, kTellingBytes));
  // A header may begin with "<", as in "<DATE>,<OPEN>".
  const bool only_looks_like_html =
      start.starts_with('<') && !start.starts_with("<!") && !start.starts_with("<html") && !start.starts_with("<?");
  if ((!instead.empty() && !only_looks_like_html) || start.find('\0') != std::string_view::npos)
    throw bad_input("{}: not a CSV file{}", name, instead);
}

struct RowOutline {
  int64_t width = 0;
  int64_t lines = 1;
  int64_t filled = 0;
  int64_t numbers = 0;
  bool starts_empty = false;
};

// The first rows, as one separator cuts them. The last may be cut short.
struct Sample {
  char separator = ',';
  std::vector<RowOutline> rows;
  int64_t width = 1;     // The commonest one above 1.
  int64_t agreeing = 0;  // The lines in rows that have it: a wrong separator makes several rows of a quoted line break.
  int64_t numbers = 0;   // Cells, in all rows.
};

Sample sample_of(std::string_view head, char separator) {
  Sample sample{.separator = separator};
  CsvParser parser("", separator, [&] { return std::exchange(head, {}); });
  try {
    while (std::ssize(sample.rows) < kDialectRows && parser.next()) {
      RowOutline row{.width = std::ssize(parser.cells()), .starts_empty = parser.cells()[0].empty()};
      for (const std::string_view cell : parser.cells()) {
        row.lines += std::ranges::count(cell, '\n');
        row.filled += cell.empty() ? 0 : 1;
        row.numbers += parse_any_number(cell) ? 1 : 0;
      }
      sample.rows.push_back(row);
      sample.numbers += row.numbers;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): if this is the separator, reading will meet it again.
  }

  std::map<int64_t, int64_t> lines_of_width;
  for (const RowOutline& row : sample.rows) lines_of_width[row.width] += row.lines;
  for (const auto& [width, lines] : lines_of_width) {
    if (width > 1 && lines >= sample.agreeing) std::tie(sample.width, sample.agreeing) = std::tie(width, lines);
  }
  return sample;
}

// The separator that gives the most rows of one width, and then the most numbers. The comma, which is also a decimal
// mark, loses a tie.
Sample best_sample(std::string_view head) {
  Sample best;
  for (const char separator : {',', '|', ';', '\t'}) {
    if (head.find(separator) == std::string_view::npos) continue;
    Sample sample = sample_of(head, separator);
    if (sample.agreeing > 0 && std::tie(sample.agreeing, sample.numbers) >= std::tie(best.agreeing, best.numbers))
      best = std::move(sample);
  }
  // Spaces are also in texts, so they separate only where nothing else does, and rows are even and half numbers.
  Sample spaced = best.agreeing == 0 ? sample_of(head, ' ') : Sample{};
  const bool is_even =
      spaced.agreeing > 0 && spaced.agreeing + 1 >= std::ssize(spaced.rows) && spaced.rows[0].width == spaced.width;
  return is_even && 2 * spaced.numbers >= spaced.width * (spaced.agreeing - 1) && spaced.numbers > 0 ? spaced : best;
}

// A title is whatever stands above the first row that spans the table. Spreadsheets pad it with empty cells.
// Rows that are all empty do not count.
int64_t title_rows(const Sample& sample) {
  const auto is_full = [&](const RowOutline& row) {
    return 2 * (row.filled + (row.starts_empty ? 1 : 0)) > sample.width;
  };
  auto first = std::ranges::find_if(sample.rows,
                                    [&](const RowOutline& row) { return row.width == sample.width && is_full(row); });
  // If that row is no header, those above it may be a header or data of the wrong width, and must not vanish.
  if (first == sample.rows.end() || first->numbers > 0) {
    first = std::ranges::find_if(sample.rows,
                                 [&](const RowOutline& row) { return is_full(row) || row.numbers == row.filled; });
  }
  return first == sample.rows.end() ? 0 : first - sample.rows.begin();
}

int64_t width_without_empty_end(std::span<const std::string_view> cells) {
  while (cells.back().empty()) cells = cells.first(cells.size() - 1);
  return std::ssize(cells);
}

}  // namespace

CsvText csv_text(const std::filesystem::path& path) {
  return {path.string(), [path] { return source_of(path); }};
}

CsvReader::CsvReader(const CsvText& file) : CsvReader(file.name, file.open(), true, file.first_line) {}

CsvReader::CsvReader(std::string name, std::string_view text) : CsvReader(std::move(name), source_of(text), false, 1) {}

CsvReader::CsvReader(std::string name, TextSource source, bool is_file, int64_t first_line)
    : name_(std::move(name)), head_(read_head(source)) {
  refuse_other_formats(name_, head_);
  const Sample sample = best_sample(head_);
  if (is_file || sample.separator != ' ') separator_ = sample.separator;

  auto whole_text = [head = std::string_view(head_), rest = std::move(source)]() mutable {
    return head.empty() ? rest() : std::exchange(head, {});
  };
  parser_ = std::make_unique<CsvParser>(name_, separator_, std::move(whole_text), first_line);
  for (int64_t left = is_file ? title_rows(sample) : 0; left >= 0; --left) {
    if (!parser_->next()) throw bad_input("{}: has no rows", name_);
  }
  columns_ = width_without_empty_end(parser_->cells());
}

bool CsvReader::next() {
  if (!parser_->next()) return false;
  check_width();
  return true;
}

void CsvReader::set_columns(int64_t columns) {
  columns_ = columns;
  check_width();
}

void CsvReader::check_width() const {
  const int64_t found = std::ssize(parser_->cells());
  if (found < columns_ || width_without_empty_end(parser_->cells()) > columns_)
    throw error(fmt::format("expected {} columns, found {}", columns_, found));
}

}  // namespace ringlet
