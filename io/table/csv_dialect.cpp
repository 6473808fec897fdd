#include "io/table/csv_dialect.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "io/cells.h"
#include "io/table/csv_parser.h"
#include "kernels/error.h"

namespace ringlet {
namespace {

struct RowOutline {
  int64_t width = 0;
  int64_t lines = 1;
  int64_t filled = 0;
  int64_t numbers = 0;
  bool starts_empty = false;
};

// The first rows, as one separator cuts them.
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

}  // namespace

CsvDialect find_dialect(std::string_view head, bool is_file) {
  const Sample sample = best_sample(head);
  if (!is_file) return {sample.separator == ' ' ? ',' : sample.separator};
  return {sample.separator, title_rows(sample)};
}

}  // namespace ringlet
