#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "train/record/report/html.h"
#include "train/record/report/sections.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

constexpr size_t kMostClasses = 20;
constexpr size_t kMostPairs = 10;
constexpr size_t kLettersAcross = 70;  // Names that need more stand upright over their columns.

struct ClassCounts {
  int64_t actual = 0;
  int64_t predicted = 0;
  int64_t right = 0;
};

// Sparse, since there may be thousands of classes.
struct Confusion {
  using Pair = std::pair<int32_t, int32_t>;  // The true class, and the predicted one.

  std::vector<ClassCounts> classes;
  std::map<Pair, int64_t> pairs;

  explicit Confusion(const Report& report) : classes(report.data.classes) {
    for (const Prediction& prediction : report.predictions) {
      const int32_t actual = report.split.dataset->label(prediction.row);
      ++pairs[{actual, prediction.label}];
      ++classes.at(actual).actual;
      ++classes.at(prediction.label).predicted;
      if (actual == prediction.label) ++classes[actual].right;
    }
  }

  int64_t count(Pair pair) const { return pairs.contains(pair) ? pairs.at(pair) : 0; }

  // The commonest first.
  std::vector<Pair> mistakes() const {
    std::vector<Pair> wrong;
    for (const auto& [pair, times] : pairs) {
      if (pair.first != pair.second) wrong.push_back(pair);
    }
    std::ranges::sort(wrong, {}, [&](Pair pair) { return std::pair(-count(pair), pair); });
    return wrong;
  }

  // All of them if they fit. Those of the commonest mistakes come first, so that a part of the matrix is not all zeros.
  std::vector<int32_t> shown_classes() const {
    std::set<int32_t> shown;
    for (const auto& [actual, predicted] : mistakes()) {
      if (shown.size() + 2 <= kMostClasses) shown.insert({actual, predicted});
    }
    for (int32_t label = 0; label < std::ssize(classes) && shown.size() < kMostClasses; ++label) shown.insert(label);
    return {shown.begin(), shown.end()};
  }
};

// The shade goes by the square root of the row's share, so that rare mistakes still show.
std::string cell(int64_t count, int64_t row_total, bool right) {
  if (count == 0) return "<td class=\"none\">0</td>";
  const double shade = std::sqrt(static_cast<double>(count) / static_cast<double>(row_total));
  return fmt::format(R"(<td class="{}{}" style="--shade:{:.2f}">{}</td>)", right ? "right" : "wrong",
                     shade > 0.7 ? " dark" : "", shade, count);
}

std::string heading(const std::string& name) {
  return fmt::format(R"(<th title="{0}"><span>{0}</span></th>)", html::escaped(name));
}

std::string matrix(const Confusion& confusion, const std::vector<int32_t>& shown, const html::Row& names) {
  const bool partial = shown.size() < names.size();
  const bool upright =
      std::ranges::any_of(shown, [&](int32_t c) { return names[c].size() * shown.size() > kLettersAcross; });
  std::string html = fmt::format(R"(<table class="matrix"><tr class="{}"><td></td>)", upright ? "upright" : "flat");
  for (const int32_t predicted : shown) html += heading(names[predicted]);
  html += partial ? heading("other") + "</tr>\n" : "</tr>\n";

  for (const int32_t actual : shown) {
    const int64_t total = confusion.classes[actual].actual;
    int64_t others = total;
    html += "<tr>" + heading(names[actual]);
    for (const int32_t predicted : shown) {
      const int64_t count = confusion.count({actual, predicted});
      html += cell(count, total, actual == predicted);
      others -= count;
    }
    html += partial ? cell(others, total, false) + "</tr>\n" : "</tr>\n";
  }
  return html + "</table>";
}

std::string share(int64_t part, int64_t whole) {
  return whole == 0 ? "–" : html::percent(static_cast<double>(part) / static_cast<double>(whole));
}

std::string class_table(const Confusion& confusion, const std::vector<int32_t>& shown, const html::Row& names) {
  std::vector<html::Row> rows;
  for (const int32_t label : shown) {
    const auto [actual, predicted, right] = confusion.classes[label];
    rows.push_back({names[label], with_commas(actual), share(right, predicted), share(right, actual)});
  }
  return html::table({"Class", "Samples", "Precision", "Recall"}, rows);
}

std::string commonest_mistakes(const Confusion& confusion, const html::Row& names) {
  std::vector<Confusion::Pair> pairs = confusion.mistakes();
  pairs.resize(std::min(kMostPairs, pairs.size()));

  std::vector<html::Row> rows;
  rows.reserve(pairs.size());
  for (const Confusion::Pair& pair : pairs) {
    rows.push_back({names[pair.first], names[pair.second], with_commas(confusion.count(pair))});
  }
  return html::table({"True class", "Taken for", "Times"}, rows);
}

}  // namespace

std::string confusion_section(const Report& report) {
  const Confusion confusion(report);
  const std::vector<int32_t> shown = confusion.shown_classes();
  const html::Row& names = report.data.class_names;

  std::string caption = fmt::format("The {} {} samples, by true class (rows) and predicted class (columns).",
                                    with_commas(std::ssize(report.predictions)), report.split_name);
  if (shown.size() < names.size()) {
    caption += fmt::format(" Of {} classes, {} are shown, picked for the commonest mistakes.",
                           with_commas(std::ssize(names)), shown.size());
  }
  const std::string tables =
      html::figure(class_table(confusion, shown, names),
                   "Precision is the share of a class's predictions that are right; recall is the share of its samples "
                   "that are found.") +
      html::figure(commonest_mistakes(confusion, names), "The commonest mistakes.");
  return html::section("Confusion matrix",
                       html::figure(matrix(confusion, shown, names), caption) + html::block("columns", tables));
}

}  // namespace ringlet
