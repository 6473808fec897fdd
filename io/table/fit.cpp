#include "io/table/fit.h"

#include <set>

#include "io/cells.h"

namespace ringlet {
namespace {

using Kind = TableLayout::Kind;

// What the training rows have in one column.
struct Summary {
  int64_t count = 0;  // Of cells that are not empty.
  double mean = 0;
  double squares = 0;  // Of the differences from the mean, by Welford's method: exactly 0 if all agree.
  double least = INFINITY;
  double most = -INFINITY;
  bool whole = true;
  std::map<int64_t, int64_t> texts;  // How often each occurs, by its number in the column's dictionary.

  void add(double cell, Kind kind) {
    if (std::isnan(cell)) return;
    ++count;
    if (kind == Kind::text) {
      ++texts[static_cast<int64_t>(cell)];
      return;
    }
    const double step = cell - mean;
    mean += step / static_cast<double>(count);
    squares += step * (cell - mean);
    least = std::min(least, cell);
    most = std::max(most, cell);
    whole = whole && cell == std::floor(cell);
  }
};

std::vector<Summary> summarise(const TableRows& table, const TableLayout& layout, std::span<const int64_t> rows) {
  std::vector<Summary> summaries(layout.inputs.size() + 1);
  std::vector<double> cells(summaries.size());
  for (const int64_t row : rows) {
    table.read_cells(row, cells);
    for (size_t i = 0; i < layout.inputs.size(); ++i) summaries[i].add(cells[i], layout.inputs[i].kind);
    summaries.back().add(cells.back(), layout.target.kind);
  }
  return summaries;
}

// "North", "north" and "north." are one level, spelt as most rows have it.
std::vector<std::string> levels_of(const TableLayout::Column& input, const Summary& summary,
                                   const Dictionary& dictionary, Data& data) {
  std::map<std::string, std::set<std::pair<int64_t, std::string>>> spellings;  // The commonest first.
  for (const auto& [number, count] : summary.texts) {
    const std::string& text = dictionary.texts[number];
    const std::string key = spelling_key(text);
    spellings[input.as_written || key.size() <= kLongestCode ? text : key].emplace(-count, text);
  }
  std::vector<std::string> levels;
  std::string note;
  for (const auto& [key, alike] : spellings) {
    levels.push_back(alike.begin()->second);
    if (alike.size() > 1 && note.empty()) {
      note = fmt::format("column {}: {} is read as {}; --keep tells such spellings apart", in_quotes(input.name),
                         in_quotes(alike.rbegin()->second), in_quotes(levels.back()));
    }
  }
  if (!note.empty()) data.notes.push_back(note);
  std::ranges::sort(levels);
  return levels;
}

TableEncoding::Column fit_column(const std::string& name, const Summary& summary, std::vector<std::string> levels) {
  TableEncoding::Column column{.name = name, .mean = summary.mean, .levels = std::move(levels)};
  column.index_levels();
  if (!column.is_text())
    column.deviation = std::sqrt(summary.squares / static_cast<double>(std::max<int64_t>(summary.count, 1)));
  return column;
}

// Texts that differ only in letter case, spaces or a full stop may be a slip or two real values, as "a" and "A" are
// among letters. Returns the first such pair, in words.
std::string lookalikes_among(std::span<const std::string> texts) {
  std::map<std::string, std::string> spellings;
  for (const std::string& text : texts) {
    const auto [first, is_new] = spellings.emplace(spelling_key(text), text);
    if (!is_new) return in_quotes(first->second) + " and " + in_quotes(text);
  }
  return "";
}

void remark_on_target(const std::string& name, const Summary& summary, Data& data) {
  constexpr double kMostNumberedClasses = 10;
  if (summary.squares == 0) {
    data.warnings.push_back(fmt::format("the target {} is the same in every training row", in_quotes(name)));
  } else if (summary.whole && summary.most - summary.least < kMostNumberedClasses) {
    data.notes.push_back(
        fmt::format("the target {} is taken as a quantity; if its numbers are classes, give --classes {}",
                    in_quotes(name), summary.least == 0 ? fmt::format("{}", summary.most + 1) : "N"));
  }
}

// Numbers such as -1 and 1 are just names, unless they all fit the count. Then a class need not occur in training.
std::vector<std::string> numbered_classes(std::set<double> numbers, int64_t count) {
  if (std::ranges::all_of(numbers, [&](double one) {
        return 0 <= one && one < static_cast<double>(count) && one == std::floor(one);
      })) {
    for (int64_t label = 0; label < count; ++label) numbers.insert(static_cast<double>(label));
  }
  std::vector<std::string> names;
  names.reserve(numbers.size());
  for (const double number : numbers) names.push_back(fmt::format("{}", number));
  return names;
}

}  // namespace

std::vector<std::string> fit_classes(const TableRows& table, const TableLayout& layout, std::optional<int64_t> given) {
  std::vector<std::string> names = table.dictionary(layout.inputs.size()).texts;
  std::ranges::sort(names);
  std::set<double> numbers;
  int64_t texts = 0;
  for (const std::string& name : names) {
    const std::optional<double> number = parse_any_number(name);
    if (number) numbers.insert(*number);
    if (!number && !is_missing(name)) ++texts;
  }
  const bool numbered = given && std::ssize(numbers) > texts;
  if (numbered && (texts == 0 || given != std::ssize(names))) {
    names = numbered_classes(numbers, *given);
  } else if (given != std::ssize(names)) {
    std::erase_if(names, is_missing);  // Their rows are refused, unless --classes has counted "NA" as one.
  }

  const std::string target = in_quotes(layout.target.name);
  if (given && *given != std::ssize(names))
    throw bad_input("--classes {}, but column {} has {}: {}", *given, target, names.size(), in_quotes(names));
  if (const std::string pair = lookalikes_among(names); !given && !pair.empty()) {
    throw bad_input("{}: column {} has both {}; spell them alike, or if they are different classes, give --classes {}",
                    table.where(0), target, pair, names.size());
  }
  if (names.size() == 1 && table.dictionary(layout.inputs.size()).texts.size() == 1)
    throw bad_input("{}: column {} has only one class, {}, so there is nothing to learn", table.where(0), target,
                    in_quotes(names));
  return names;
}

TableEncoding fit_encoding(const TableRows& table, const TableLayout& layout, Data& data) {
  const std::vector<Summary> summaries = summarise(table, layout, data.train.rows);
  TableEncoding encoding{.target = {.name = layout.target.name}, .log_target = layout.log_target};
  std::vector<std::string> constant;
  std::vector<std::string> filled;
  for (size_t i = 0; i < layout.inputs.size(); ++i) {
    const std::string& name = layout.inputs[i].name;
    auto& column = encoding.columns.emplace_back(
        fit_column(name, summaries[i], levels_of(layout.inputs[i], summaries[i], table.dictionary(i), data)));
    column.sparse = 2 * summaries[i].count < data.train.size();
    if (column.deviation == 0) constant.push_back(name);
    if (column.deviation != 0 && summaries[i].count < data.train.size()) filled.push_back(name);
    if (const std::string pair = lookalikes_among(column.levels); !pair.empty() && !layout.inputs[i].as_written)
      data.warnings.push_back(
          fmt::format("column {} has both {}, which count as different values", in_quotes(name), pair));
  }
  if (!filled.empty()) data.notes.push_back("empty cells are filled in " + in_quotes(filled));
  if (!constant.empty()) data.notes.push_back("empty or constant, and so without effect: " + in_quotes(constant));
  if (encoding.features() > kMaxFeatures) {
    const auto widest = std::ranges::max_element(encoding.columns, {}, &TableEncoding::Column::features);
    throw bad_input("{}: the columns make {} inputs, over the limit of {}; leave out some, such as {}, with --ignore",
                    data.location, encoding.features(), kMaxFeatures, in_quotes(widest->name));
  }

  if (!layout.is_classification()) {
    encoding.target = fit_column(layout.target.name, summaries.back(), {});
    if (encoding.target.deviation == 0) encoding.target.deviation = 1;
    remark_on_target(layout.target.name, summaries.back(), data);
  }
  return encoding;
}

}  // namespace ringlet
