#include "io/table/table_layout.h"

#include <algorithm>
#include <regex>
#include <set>

#include "io/table/cells.h"
#include "io/table/header.h"

namespace ringlet {
namespace {

using Kind = TableLayout::Kind;

constexpr int64_t kSurveyRows = 10'000;

// "2 258", "1.234.567,89"
bool has_thousands_marks(std::string_view cell) {
  constexpr size_t kLongest = 40;  // std::regex recurses on every character.
  static const std::regex kPattern("[-+]?\\d{1,3}([,.' ]|\u00A0|\u202F)\\d{3}(\\1\\d{3})*((?!\\1)[.,]\\d+)?");
  return cell.size() <= kLongest && std::regex_match(cell.begin(), cell.end(), kPattern);
}

// "1,200.00", "$12" and "45%" are numbers as a spreadsheet shows them. One-hot encoding would hide that they were not
// read.
bool is_formatted_number(std::string_view cell) {
  std::string bare(cell);
  for (const std::string_view sign : {"$", "€", "£", "%"}) {
    if (const size_t at = bare.find(sign); at != std::string::npos) bare.erase(at, sign.size());
  }
  if (has_thousands_marks(trimmed(bare))) return true;
  if (bare.find('.') != std::string::npos) std::erase(bare, ',');
  return parse_any_number(trimmed(bare)).has_value();
}

struct Tally {
  int64_t numbers = 0;
  int64_t texts = 0;

  void add(std::string_view cell) {
    if (parse_any_number(cell) || is_formatted_number(cell)) {
      ++numbers;
    } else if (!is_missing_number(cell)) {
      ++texts;
    }
  }
  bool is_empty() const { return numbers + texts == 0; }
  // By majority, so that a slip in a column of numbers is reported, and does not turn it into thousands of levels.
  Kind kind() const { return texts > numbers ? Kind::text : Kind::number; }
};

// Looks at the first rows, and further while some column has shown nothing.
std::vector<Tally> survey(const std::vector<std::filesystem::path>& files, const std::vector<std::string>& names) {
  std::vector<Tally> tallies(names.size());
  int64_t rows = 0;
  for (const auto& path : files) {
    CsvReader reader(path);
    const Header header(reader);
    std::vector<int64_t> places;
    places.reserve(names.size());
    for (const std::string& name : names) places.push_back(header.require(name, "as in " + files[0].string()));
    while (reader.next()) {
      for (size_t i = 0; i < names.size(); ++i) tallies[i].add(reader.cells()[places[i]]);
      if (++rows >= kSurveyRows && std::ranges::none_of(tallies, &Tally::is_empty)) return tallies;
    }
  }
  return tallies;
}

// The inputs' names, and last the target's.
std::vector<std::string> chosen_names(const Header& header, const DataOptions& options, Data& data) {
  const int64_t target = header.require(options.target, "for --target");
  std::set<int64_t> ignored;
  for (const std::string& name : options.ignore) ignored.insert(header.require(trimmed(name), "for --ignore"));
  if (ignored.contains(target)) throw bad_input("--ignore names the target, {}", in_quotes(options.target));

  std::vector<std::string> names;
  for (int64_t place = 0; place < std::ssize(header.names()); ++place) {
    const std::string& name = header.names()[place];
    if (ignored.contains(place)) continue;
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

TableLayout find_layout(const std::vector<std::filesystem::path>& files, const DataOptions& options, Data& data) {
  const std::vector<std::string> names = chosen_names(Header(CsvReader(files[0])), options, data);
  const std::vector<Tally> tallies = survey(files, names);

  TableLayout layout{.target = {names.back(), options.classes ? Kind::text : tallies.back().kind()},
                     .log_target = options.log_target};
  for (size_t i = 0; i + 1 < names.size(); ++i) layout.inputs.push_back({names[i], tallies[i].kind()});
  if (layout.log_target && layout.is_classification())
    throw bad_input("--log-target is for numbers, and column {} holds classes", in_quotes(layout.target.name));
  return layout;
}

TableLayout layout_of(const TableEncoding& encoding, bool is_classification) {
  TableLayout layout{.target = {encoding.target.name, is_classification ? Kind::text : Kind::number},
                     .log_target = encoding.log_target};
  for (const TableEncoding::Column& column : encoding.columns)
    layout.inputs.push_back({column.name, column.is_text()        ? Kind::text
                                          : column.deviation == 0 ? Kind::unused
                                                                  : Kind::number});
  return layout;
}

}  // namespace ringlet
