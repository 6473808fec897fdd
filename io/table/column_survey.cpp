#include "io/table/column_survey.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "io/cells.h"
#include "io/data/table_encoding.h"

namespace ringlet {
namespace {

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

}  // namespace

void ColumnSurvey::Different::add(std::string_view cell) {
  const size_t hash = std::hash<std::string_view>()(cell);
  if (std::ssize(first_) <= kMaxLevels) {
    first_.insert(hash);
  } else if (!first_.contains(hash)) {
    later_.push_back(hash);
  }
}

int64_t ColumnSurvey::Different::count() const {
  std::vector<size_t> later = later_;
  std::ranges::sort(later);
  return std::ssize(first_) + std::ssize(later) - std::ssize(std::ranges::unique(later));
}

ColumnSurvey::ColumnSurvey(std::string name) : name_(std::move(name)), named_as_id_(is_named_as_id(name_)) {}

void ColumnSurvey::add(std::string_view cell) {
  if (const std::optional<double> number = parse_any_number(cell)) return add_number(cell, *number);
  if (is_missing_number(cell)) return;
  if (is_formatted_number(cell)) return add_number(cell, NAN);
  ++texts_;
  different_texts_.add(cell);
  has_own_name_ = has_own_name_ || cell == name_;
}

void ColumnSurvey::add_number(std::string_view cell, double number) {
  if (named_as_id_ || texts_ > 0) different_numbers_.add(cell);
  whole_ = whole_ && number == std::floor(number);
  counts_up_ = counts_up_ && (numbers_ == 0 || number == last_ + 1);
  last_ = number;
  ++numbers_;
}

// A slip among numbers, or a word such as "unknown" in most cells, must not turn each number into a level.
bool ColumnSurvey::holds_text() const {
  return texts_ > numbers_ && different_numbers_.count() <= kFewestToJudge * different_texts_.count();
}

// Whole numbers that all differ could well be prices, so their name must say so too.
bool ColumnSurvey::identifies_rows() const {
  if (holds_text()) return texts_ >= kFewestToJudge && 2 * different_texts_.count() > texts_;
  return named_as_id_ && numbers_ >= kFewestToJudge && 20 * different_numbers_.count() >= 19 * numbers_ && whole_;
}

bool ColumnSurvey::counts_rows() const { return texts_ == 0 && numbers_ >= kFewestToJudge && counts_up_; }

bool ColumnSurvey::name_is_like_data() const {
  return holds_text() ? has_own_name_ || identifies_rows() : parse_any_number(name_) || is_missing_number(name_);
}

bool ColumnSurvey::name_is_unlike_data() const { return !holds_text() && numbers_ > 0 && !name_is_like_data(); }

}  // namespace ringlet
