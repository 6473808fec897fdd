#include "io/table/fit.h"

#include <set>

#include "io/table/cells.h"

namespace ringlet {
namespace {

using Kind = TableLayout::Kind;

constexpr int64_t kFirstValues = 200;  // Of a column, by which it is judged to be an identifier.
constexpr int64_t kFewestToJudge = 10;

// What the training rows have in one column.
struct Summary {
  int64_t count = 0;  // Of cells that are not empty.
  double mean = 0;
  double squares = 0;  // Of the differences from the mean, by Welford's method: exactly 0 if all agree.
  double least = INFINITY;
  double most = -INFINITY;
  bool whole = true;
  std::vector<double> first_values;
  std::set<int64_t> texts;  // Numbers in the column's dictionary.

  void add(double cell, Kind kind) {
    if (std::isnan(cell)) return;
    ++count;
    if (kind == Kind::text) {
      texts.insert(static_cast<int64_t>(cell));
      return;
    }
    const double step = cell - mean;
    mean += step / static_cast<double>(count);
    squares += step * (cell - mean);
    least = std::min(least, cell);
    most = std::max(most, cell);
    whole = whole && cell == std::floor(cell);
    if (count <= kFirstValues) first_values.push_back(cell);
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

TableEncoding::Column fit_column(const std::string& name, const Summary& summary, const Dictionary& dictionary) {
  TableEncoding::Column column{.name = name, .mean = summary.mean};
  for (const int64_t text : summary.texts) column.levels.push_back(dictionary.texts[text]);
  std::ranges::sort(column.levels);
  if (!column.is_text())
    column.deviation = std::sqrt(summary.squares / static_cast<double>(std::max<int64_t>(summary.count, 1)));
  return column;
}

// Text that mostly differs from row to row. Whole numbers that do could well be prices, so they must also count the
// rows or be called an id.
bool is_nearly_an_identifier(const std::string& name, const Summary& summary, int64_t rows) {
  if (summary.count < kFewestToJudge) return false;
  if (!summary.texts.empty()) return 2 * std::ssize(summary.texts) > summary.count;
  const std::set<double> different(summary.first_values.begin(), summary.first_values.end());
  const bool all_but_a_few_differ = 20 * different.size() >= 19 * summary.first_values.size();
  const bool counts_rows = summary.most - summary.least <= 2 * static_cast<double>(rows);
  return summary.whole && all_but_a_few_differ && (counts_rows || lower_case(name).ends_with("id"));
}

// Texts that differ only in letter case, spaces or a full stop may be a slip or two real values, as "a" and "A" are
// among letters.
void warn_of_lookalikes(const std::string& name, std::span<const std::string> texts, Data& data) {
  std::map<std::string, std::string> spellings;
  for (const std::string& text : texts) {
    std::string plain = lower_case(text);
    std::erase_if(plain, [](unsigned char c) { return c <= ' '; });
    if (plain.ends_with('.')) plain.pop_back();
    const auto [first, is_new] = spellings.emplace(plain, text);
    if (is_new) continue;
    data.warnings.push_back(fmt::format("column {} has both {} and {}, which count as different values",
                                        in_quotes(name), in_quotes(first->second), in_quotes(text)));
    return;
  }
}

void remark_on_target(const TableLayout& layout, const Summary& summary, Data& data) {
  constexpr double kMostNumberedClasses = 10;
  const std::string name = in_quotes(layout.target.name);
  if (layout.is_classification()) {
    warn_of_lookalikes(layout.target.name, data.class_names, data);
    if (is_nearly_an_identifier(layout.target.name, summary, 0))
      data.warnings.push_back(fmt::format("the target {} is text, and most rows have a class of their own", name));
  } else if (summary.squares == 0) {
    data.warnings.push_back(fmt::format("the target {} is the same in every training row", name));
  } else if (summary.whole && summary.least >= 0 && summary.most < kMostNumberedClasses) {
    data.notes.push_back(fmt::format(
        "the target {} is taken as a quantity; if its numbers are classes, give --classes {}", name, summary.most + 1));
  }
}

}  // namespace

std::vector<std::string> fit_classes(const TableRows& table, const TableLayout& layout, std::optional<int64_t> given) {
  std::vector<std::string> names = table.dictionary(layout.inputs.size()).texts;
  const auto numbers =
      std::ranges::count_if(names, [](const auto& name) { return parse_any_number(name).has_value(); });
  if (given && 2 * numbers > std::ssize(names)) {
    names.clear();
    for (int64_t label = 0; label < *given; ++label) names.push_back(std::to_string(label));
    return names;
  }
  std::ranges::sort(names);
  const std::string target = in_quotes(layout.target.name);
  if (given && *given != std::ssize(names))
    throw bad_input("--classes {}, but column {} has {}: {}", *given, target, names.size(), in_quotes(names));
  if (names.size() == 1)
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
    const auto& column = encoding.columns.emplace_back(fit_column(name, summaries[i], table.dictionary(i)));
    if (column.deviation == 0) constant.push_back(name);
    if (column.deviation != 0 && summaries[i].count < data.train.size()) filled.push_back(name);
    warn_of_lookalikes(name, column.levels, data);
    if (is_nearly_an_identifier(name, summaries[i], table.size())) {
      data.warnings.push_back(
          fmt::format("column {} is nearly an identifier: most rows have a value of their own; --ignore leaves it out",
                      in_quotes(name)));
    }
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
  }
  remark_on_target(layout, summaries.back(), data);
  return encoding;
}

}  // namespace ringlet
