#include "io/table/table_rows.h"

#include <algorithm>
#include <cstring>

#include "io/cells.h"
#include "io/data/classes.h"
#include "io/table/header.h"
#include "io/unicode.h"

namespace ringlet {
namespace {

using Kind = TableLayout::Kind;

Error cell_error(const CsvReader& reader, std::string_view column, std::string_view problem) {
  return reader.error(fmt::format("column {}: {}", in_quotes(column), problem));
}

std::string not_a_number(std::string_view cell, const TableLayout& layout, std::string_view advice) {
  if (!layout.decimal && !thousands_mark_in(cell).empty())
    advice = "with --decimal point or --decimal comma, thousands marks are read";
  return fmt::format("{} is not a number; {}", in_quotes(cell), advice);
}

bool is_word_for_total(std::string_view cell) {
  if (cell.empty() || !absl::ascii_isalpha(cell.front())) return false;
  const std::string key = name_key(cell);
  return key == "total" || key == "totals" || key == "total:" || key == "grandtotal";
}

// Finds a text's class. "3.0" is class "3", as pandas writes whole numbers once their column has had an empty cell.
class ClassFinder {
 public:
  explicit ClassFinder(const std::vector<std::string>& names) {
    for (int32_t label = 0; label < std::ssize(names); ++label) {
      by_name_.emplace(names[label], label);
      by_key_.emplace(spelling_key(names[label]), label);
    }
  }

  std::optional<int32_t> operator()(const std::string& text) const {
    const std::optional<double> number = parse_any_number(text);
    for (const std::string& spelling : {text, number ? fmt::format("{}", *number) : text}) {
      if (by_name_.contains(spelling)) return by_name_.at(spelling);
    }
    const std::string key = spelling_key(text);
    return by_key_.count(key) == 1 ? std::optional(by_key_.find(key)->second) : std::nullopt;
  }

 private:
  std::map<std::string, int32_t> by_name_;
  std::multimap<std::string, int32_t> by_key_;
};

// A column "id", or else a first one such as "PassengerId" or "row_id".
std::optional<int64_t> place_of_ids(const Header& header) {
  const std::vector<std::string>& names = header.names();
  for (int64_t place = 0; place < std::ssize(names); ++place) {
    if (name_key(names[place]) == "id") return place;
  }
  for (const std::string_view ending : {"Id", "ID", "_id", " id"}) {
    if (names.front().ends_with(ending)) return 0;
  }
  return std::nullopt;
}

}  // namespace

TableRows::TableRows(TableLayout layout, Use use)
    : layout_(std::move(layout)), use_(use), dictionaries_(layout_.inputs.size() + 1), filled_(layout_.inputs.size()) {}

void TableRows::add_file(const CsvText& file) {
  CsvReader reader(file);
  const Header header(reader);
  std::vector<int64_t> places;
  places.reserve(layout_.inputs.size());
  for (const auto& column : layout_.inputs)
    places.push_back(column.kind == Kind::unused ? 0 : header.require(column.name, "for the model's input"));
  const int64_t target = use_ == Use::predicting ? 0 : header.require(layout_.target.name, "for the target");
  const std::optional<int64_t> ids = use_ == Use::predicting ? place_of_ids(header) : std::nullopt;
  if (ids) id_column_ = header.names()[*ids];

  const int64_t first_row = size();
  DecimalMarks marks(reader, layout_.decimal);
  std::vector<double> cells(places.size() + 1, NAN);
  bool says_total = false;
  int64_t rows_of_totals = 0;  // If there are several, "Total" is a value like any other.
  while (header.next_row(reader)) {
    says_total = std::ranges::any_of(reader.cells(), is_word_for_total);
    rows_of_totals += says_total ? 1 : 0;
    for (size_t i = 0; i < places.size(); ++i) {
      cells[i] = parse_input(reader, marks, i, reader.cells()[places[i]]);
      if (!std::isnan(cells[i])) filled_[i] = true;
    }
    if (use_ == Use::predicting && size() == first_row && places.size() > 1 &&
        std::ranges::all_of(places, [&](int64_t place) { return is_missing_number(reader.cells()[place]); }))
      throw reader.error("the first row has no value for any input, like a row of units; remove it");
    if (use_ != Use::predicting) cells.back() = parse_target(reader, marks, reader.cells()[target]);
    targets_.push_back(cells.back());
    rows_.append(reader, cells, ids);
  }
  if (size() == first_row) throw header.error("there are no rows below the header");
  marks.check();
  if (size() > first_row + 1 && rows_of_totals == 1 && says_total)
    throw bad_input("{}: the last row holds totals, not a sample; remove it", where(size() - 1));
}

double TableRows::parse_input(const CsvReader& reader, DecimalMarks& marks, size_t column, std::string_view cell) {
  const std::string& name = layout_.inputs[column].name;
  const Kind kind = layout_.inputs[column].kind;
  if (kind == Kind::unused) return NAN;
  if (kind == Kind::text) return is_missing(cell) ? NAN : static_cast<double>(look_up(reader, column, cell));
  if (const std::optional<double> number = marks.parse(cell, name)) return *number;
  if (is_missing_number(cell)) return NAN;
  throw cell_error(reader, name,
                   not_a_number(cell, layout_, "correct or empty the cell, or leave the column out with --ignore"));
}

double TableRows::parse_target(const CsvReader& reader, DecimalMarks& marks, std::string_view cell) {
  const std::string& name = layout_.target.name;
  if (cell.empty()) throw cell_error(reader, name, "the target is missing; fill it in or remove the row");
  if (layout_.is_classification()) return static_cast<double>(look_up(reader, layout_.inputs.size(), cell));

  const std::optional<double> number = marks.parse(cell, name);
  if (!number) throw cell_error(reader, name, not_a_number(cell, layout_, "correct it or remove the row"));
  if (!layout_.log_target) return *number;
  if (*number <= 0)
    throw cell_error(reader, name, fmt::format("{} has no logarithm; --log-target needs targets above 0", cell));
  return std::log(*number);
}

int64_t TableRows::look_up(const CsvReader& reader, size_t column, std::string_view text) {
  Dictionary& dictionary = dictionaries_[column];
  if (const auto known = dictionary.numbers.find(text); known != dictionary.numbers.end()) return known->second;
  if (const std::string usual = composed(text); use_ == Use::fitting && usual != text)
    return dictionary.numbers[std::string(text)] = look_up(reader, column, usual);

  const int64_t number = std::ssize(dictionary.texts);
  const std::string& added = dictionary.texts.emplace_back(text);
  dictionary.numbers.emplace(added, number);
  dictionary.first_rows.push_back(size());

  const bool is_target = column == layout_.inputs.size();
  const std::string& name = is_target ? layout_.target.name : layout_.inputs[column].name;
  if (!is_utf8(added)) throw cell_error(reader, name, "the text is not UTF-8; save the file as \"CSV UTF-8\"");
  if (is_target && number == kMaxClasses)
    throw cell_error(reader, name, fmt::format("over the limit of {} classes", kMaxClasses));
  if (!is_target && use_ == Use::fitting && number == kMaxLevels) {
    throw cell_error(reader, name,
                     fmt::format("over the limit of {} different texts, each of which would be an input; leave it out "
                                 "with --ignore",
                                 kMaxLevels));
  }
  return number;
}

void TableRows::adopt(const TableEncoding& encoding, Data& data) {
  encoding_ = encoding;
  codes_.resize(layout_.inputs.size());
  for (size_t i = 0; i < codes_.size(); ++i) {
    const TableEncoding::Column& column = encoding.columns[i];
    for (const std::string& text : dictionaries_[i].texts) codes_[i].push_back(column.code_of(text));
  }

  const ClassFinder class_of(data.class_names);
  const Dictionary& found = dictionaries_.back();
  std::string respelt;
  for (size_t i = 0; i < found.texts.size(); ++i) {
    const std::string& text = found.texts[i];
    const std::optional<int32_t> label = class_of(text);
    const auto place = [&] {
      return fmt::format("{}: column {}", where(found.first_rows[i]), in_quotes(layout_.target.name));
    };
    if (!label && is_missing(text)) {
      throw bad_input(
          "{}: {} is read as a missing target; fill it in or remove the row, or if it is a class, count it "
          "in --classes",
          place(), in_quotes(text));
    }
    if (!label)
      throw bad_input("{}: unknown class {}; the classes are {}", place(), in_quotes(text),
                      in_quotes(data.class_names));
    if (const std::string& name = data.class_names[*label];
        respelt.empty() && name != composed(text) && !parse_any_number(text))
      respelt = fmt::format("{}: {} is read as the class {}", place(), in_quotes(text), in_quotes(name));
    labels_.push_back(*label);
  }
  if (!respelt.empty()) data.notes.push_back(respelt);
}

void TableRows::require_known_values(const std::string& location) const {
  for (size_t i = 0; i < codes_.size() && size() > 1; ++i) {
    const bool is_text = layout_.inputs[i].kind == Kind::text;
    const bool known =
        is_text ? std::ranges::any_of(codes_[i], [](double code) { return !std::isnan(code); }) : filled_[i];
    if (known || layout_.inputs[i].kind == Kind::unused) continue;
    encoding_.columns[i].refuse_as_blank(location, filled_[i] ? dictionaries_[i].texts.front() : "",
                                         "; --ignore does without the column");
  }
}

int32_t TableRows::label(int64_t row) const {
  return labels_.empty() ? kNoLabel : labels_[static_cast<size_t>(targets_[row])];
}

float TableRows::target(int64_t row) const {
  float standardised = NAN;
  if (use_ != Use::predicting && !layout_.is_classification())
    encoding_.target.expand(targets_[row], {&standardised, 1});
  return standardised;
}

std::vector<std::string> TableRows::unknown_levels(int64_t row) const {
  std::vector<double> cells(codes_.size() + 1);
  read_cells(row, cells);
  std::vector<std::string> columns;
  for (size_t i = 0; i < codes_.size(); ++i) {
    if (!codes_[i].empty() && !std::isnan(cells[i]) && std::isnan(codes_[i][static_cast<size_t>(cells[i])]))
      columns.push_back(encoding_.columns[i].name);
  }
  return columns;
}

void TableRows::prefetch(int64_t row) const {
  rows_.prefetch(row, std::ssize(dictionaries_));
  __builtin_prefetch(&targets_[row]);
}

void TableRows::read(int64_t row, std::span<uint8_t> sample) const {
  std::vector<double> cells(codes_.size() + 1);
  read_cells(row, cells);
  std::vector<float> features(sample.size() / sizeof(float));
  std::span<float> rest = features;
  for (size_t i = 0; i < codes_.size(); ++i) {
    const TableEncoding::Column& column = encoding_.columns[i];
    const bool has_text = !codes_[i].empty() && !std::isnan(cells[i]);
    column.expand(has_text ? codes_[i][static_cast<size_t>(cells[i])] : cells[i], rest.first(column.features()));
    rest = rest.subspan(column.features());
  }
  std::memcpy(sample.data(), features.data(), sample.size());
}

}  // namespace ringlet
