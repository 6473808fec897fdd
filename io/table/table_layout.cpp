#include "io/table/table_layout.h"

#include <algorithm>
#include <set>

#include "io/cells.h"
#include "io/table/column_survey.h"
#include "io/table/header.h"
#include "io/unicode.h"

namespace ringlet {
namespace {

using Kind = TableLayout::Kind;

std::vector<ColumnSurvey> survey(const std::vector<CsvText>& files, const std::vector<std::string>& names) {
  std::vector<ColumnSurvey> columns(names.begin(), names.end());
  for (const CsvText& file : files) {
    CsvReader reader(file);
    const Header header(reader);
    std::vector<int64_t> places;
    places.reserve(names.size());
    for (const std::string& name : names) places.push_back(header.require(name, "as in " + files[0].name));
    while (header.next_row(reader)) {
      for (size_t i = 0; i < names.size(); ++i) columns[i].add(reader.cells()[places[i]]);
    }
  }
  return columns;
}

// Without one, a row would be lost, and its cells would become the names.
void require_header(const CsvReader& reader, const std::vector<ColumnSurvey>& columns) {
  const Header header(reader);
  const bool is_data = columns.back().name_is_like_data() &&
                       std::ranges::none_of(columns, &ColumnSurvey::name_is_unlike_data) &&
                       2 * std::ranges::count_if(columns, &ColumnSurvey::name_is_like_data) > std::ssize(columns) &&
                       !std::ranges::all_of(columns, &ColumnSurvey::identifies_rows);
  if (is_data && !header.counts_up())
    throw reader.error(
        "the first row looks like data and not a header; add a first line that names the columns with words");
}

std::set<std::string> names_for(const std::vector<std::string>& given, const Header& header, std::string_view flag) {
  std::set<std::string> names;
  for (const std::string& name : given) names.insert(header.names()[header.require(trimmed(name), flag)]);
  return names;
}

// The inputs' names, and last the target's.
std::vector<std::string> chosen_names(const Header& header, const DataOptions& options, Data& data) {
  const int64_t target = header.require(options.target, "for --target");
  const std::set<std::string> ignored = names_for(options.ignore, header, "for --ignore");
  if (ignored.contains(header.names()[target]))
    throw bad_input("--ignore names the target, {}", in_quotes(options.target));

  std::vector<std::string> names;
  for (int64_t place = 0; place < std::ssize(header.names()); ++place) {
    const std::string& name = header.names()[place];
    if (ignored.contains(name)) continue;
    if (!is_utf8(name))
      throw header.error(fmt::format("the name of column {} is not UTF-8; save the file as \"CSV UTF-8\"", place + 1));
    if (place == target) continue;
    if (is_unnamed(name)) {
      data.notes.push_back(fmt::format("column {} has no name, like an index of rows, and is left out", place + 1));
    } else {
      names.push_back(name);
    }
  }
  if (names.empty()) throw header.error("no column is left to predict the target from");
  names.push_back(header.names()[target]);
  return names;
}

}  // namespace

TableLayout find_layout(const std::vector<CsvText>& files, const DataOptions& options, Data& data) {
  const CsvReader first_row(files[0]);
  const Header header(first_row);
  const std::vector<std::string> names = chosen_names(header, options, data);
  const std::set<std::string> kept = names_for(options.keep, header, "for --keep");
  for (const std::string& name : kept) {
    if (std::count(names.begin(), names.end() - 1, name) == 0)
      throw bad_input("--keep names {}, which is the target or is ignored", in_quotes(name));
  }
  const std::vector<ColumnSurvey> columns = survey(files, names);
  require_header(first_row, columns);

  const auto kind_of = [](const ColumnSurvey& column) { return column.holds_text() ? Kind::text : Kind::number; };
  TableLayout layout{.target = {names.back(), options.classes ? Kind::text : kind_of(columns.back())},
                     .log_target = options.log_target,
                     .decimal = options.decimal};
  std::vector<std::string> identifiers;
  for (size_t i = 0; i + 1 < names.size(); ++i) {
    if (!kept.contains(names[i]) && columns[i].identifies_rows()) {
      identifiers.push_back(names[i]);
      continue;
    }
    layout.inputs.push_back({names[i], kind_of(columns[i]), kept.contains(names[i])});
    if (!kept.contains(names[i]) && columns[i].counts_rows())
      data.notes.push_back(fmt::format(
          "column {} goes up by one a row; if it only numbers them, --ignore leaves it out", in_quotes(names[i])));
  }
  const std::string left_out =
      "left out, as most rows have a value of their own: " + in_quotes(identifiers) + "; --keep uses such a column";
  if (layout.inputs.empty()) throw header.error("no column is left to predict the target from; " + left_out);
  if (!identifiers.empty()) data.notes.push_back(left_out);
  if (layout.is_classification() && !options.classes && columns.back().identifies_rows()) {
    throw header.error(
        fmt::format("the target {} is text, and most rows have a class of their own; if that is meant, give "
                    "their number with --classes",
                    in_quotes(layout.target.name)));
  }
  if (layout.log_target && layout.is_classification())
    throw bad_input("--log-target is for numbers, and column {} holds classes", in_quotes(layout.target.name));
  return layout;
}

TableLayout layout_of(const TableEncoding& encoding, bool is_classification, const DataOptions& options) {
  TableLayout layout{.target = {encoding.target.name, is_classification ? Kind::text : Kind::number},
                     .log_target = encoding.log_target,
                     .decimal = options.decimal};
  for (const TableEncoding::Column& column : encoding.columns) {
    const bool unused =
        column.deviation == 0 || std::ranges::count(options.ignore, name_key(column.name), name_key) > 0;
    layout.inputs.push_back({column.name, unused ? Kind::unused : column.is_text() ? Kind::text : Kind::number});
  }
  return layout;
}

}  // namespace ringlet
