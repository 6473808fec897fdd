#include "io/table/csv_reader.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "io/cells.h"
#include "io/foreign.h"
#include "io/table/csv_dialect.h"

namespace ringlet {
namespace {

constexpr size_t kBlockBytes = 64 << 10;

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
  const std::string start = absl::AsciiStrToLower({head.data(), std::min<size_t>(head.size(), kTellingBytes)});
  const std::string instead = what_it_is_instead(head.substr(0, kTellingBytes));
  // A header may begin with "<", as in "<DATE>,<OPEN>".
  const bool only_looks_like_html =
      start.starts_with('<') && !start.starts_with("<!") && !start.starts_with("<html") && !start.starts_with("<?");
  if ((!instead.empty() && !only_looks_like_html) || start.find('\0') != std::string_view::npos)
    throw bad_input("{}: not a CSV file{}", name, instead);
}

int64_t width_without_empty_end(std::span<const std::string_view> cells) {
  while (cells.back().empty()) cells = cells.first(cells.size() - 1);
  return std::ssize(cells);
}

}  // namespace

CsvText csv_text(const std::filesystem::path& path) {
  return {path.string(), [path] { return source_of(path); }};
}

CsvReader::CsvReader(const CsvText& file) : name_(file.name) { start(file.open(), true, file.first_line); }

CsvReader::CsvReader(std::string name, std::string_view text) : name_(std::move(name)) {
  start(source_of(text), false, 1);
}

void CsvReader::start(TextSource source, bool is_file, int64_t first_line) {
  head_ = read_head(source);
  refuse_other_formats(name_, head_);
  const CsvDialect dialect = find_dialect(head_, is_file);
  separator_ = dialect.separator;

  auto whole_text = [head = std::string_view(head_), rest = std::move(source)]() mutable {
    return head.empty() ? rest() : std::exchange(head, {});
  };
  parser_ = std::make_unique<CsvParser>(name_, separator_, std::move(whole_text), first_line);
  for (int64_t left = dialect.title_rows; left >= 0; --left) {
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
