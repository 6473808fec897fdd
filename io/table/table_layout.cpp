#include "io/table/table_layout.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "io/cells.h"
#include "io/table/header.h"
#include "io/unicode.h"

namespace ringlet {
namespace {

using Kind = TableLayout::Kind;

constexpr int64_t kFewestToJudge = 10;

// "1,200.00", "$12" and "45%" are numbers as a spreadsheet shows them. One-hot encoding would hide that they were not
// read.
bool is_formatted_number(std::string_view cell) {
  if (std::ranges::none_of(cell, absl::ascii_isdigit) || std::ranges::any_of(cell, absl::ascii_isalpha)) return false;
  std::string bare(cell);
  for (const std::string_view sign : {"$", "€", "£", "%"}) {
    if (const size_t at = bare.find(sign); at != std::string::npos) bare.erase(at, sign.size());
  }
  if (!thousands_mark_in(trimmed(bare)).empty()) return true;
  if (bare.find('.') != std::string::npos) std::erase(bare, ',');
  return parse_any_number(trimmed(bare)).has_value();
}

// "PassengerId", "row_number", "Serial No."
bool is_named_as_id(const std::string& name) {
  static const std::set<std::string> kWords{"id", "idx", "index", "key", "no", "nr", "number", "row"};
  const std::vector<std::string> words = words_in(name);
  return !words.empty() && kWords.contains(words.back());
}

// Counts different cells by their hashes. Past a column's limit of levels, each costs just 8 bytes.
class DifferentCells {
 public:
  void add(std::string_view cell) {
    const size_t hash = std::hash<std::string_view>()(cell);
    if (std::ssize(first_) <= kMaxLevels) {
      first_.insert(hash);
    } else if (!first_.contains(hash)) {
      later_.push_back(hash);
    }
  }

  int64_t count() const {
    std::vector<size_t> later = later_;
    std::ranges::sort(later);
    return std::ssize(first_) + std::ssize(later) - std::ssize(std::ranges::unique(later));
  }

 private:
  std::unordered_set<size_t> first_;
  std::vector<size_t> later_;
};

// What one column of the training files holds, from all of its cells.
class ColumnSurvey {
 public:
  explicit ColumnSurvey(std::string name) : name_(std::move(name)), named_as_id_(is_named_as_id(name_)) {}

  void add(std::string_view cell) {
    if (const std::optional<double> number = parse_any_number(cell)) return add_number(cell, *number);
    if (is_missing_number(cell)) return;
    if (is_formatted_number(cell)) return add_number(cell, NAN);
    ++texts_;
    different_texts_.add(cell);
    has_own_name_ = has_own_name_ || cell == name_;
  }

  // A slip among numbers, or a word such as "unknown" in most cells, must not turn each number into a level.
  bool holds_text() const {
    return texts_ > numbers_ && different_numbers_.count() <= kFewestToJudge * different_texts_.count();
  }

  // Whole numbers that all differ could well be prices, so their name must say so too.
  bool identifies_rows() const {
    if (holds_text()) return texts_ >= kFewestToJudge && 2 * different_texts_.count() > texts_;
    return named_as_id_ && numbers_ >= kFewestToJudge && 20 * different_numbers_.count() >= 19 * numbers_ && whole_;
  }

  // Each number is one more than the last.
  bool counts_rows() const { return texts_ == 0 && numbers_ >= kFewestToJudge && counts_up_; }

  // Whether its name could be one more of its cells, and whether it cannot.
  bool name_is_like_data() const {
    return holds_text() ? has_own_name_ || identifies_rows() : parse_any_number(name_) || is_missing_number(name_);
  }
  bool name_is_unlike_data() const { return !holds_text() && numbers_ > 0 && !name_is_like_data(); }

 private:
  void add_number(std::string_view cell, double number) {
    if (named_as_id_ || texts_ > 0) different_numbers_.add(cell);
    whole_ = whole_ && number == std::floor(number);
    counts_up_ = counts_up_ && (numbers_ == 0 || number == last_ + 1);
    last_ = number;
    ++numbers_;
  }

  std::string name_;
  bool named_as_id_;
  bool has_own_name_ = false;
  int64_t numbers_ = 0;
  int64_t texts_ = 0;
  DifferentCells different_texts_;
  DifferentCells different_numbers_;  // Only where they matter: in an id, and among texts.
  bool whole_ = true;
  bool counts_up_ = true;
  double last_ = 0;
};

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
