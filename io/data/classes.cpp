// Files of numbered labels do not say how many classes there are, so a stray label has to be told from a rare class.
#include "io/data/classes.h"

#include <set>

#include "engine/errors.h"

namespace ringlet {
namespace {

constexpr int32_t kLongestGap = 10;  // Of unused numbers between two labels.

std::set<int32_t> labels_in(const Split& split) {
  std::set<int32_t> labels;
  for (const int64_t row : split.rows) labels.insert(split.dataset->label(row));
  return labels;
}

// Classes run from 0 to the largest training label, unless a long gap sets that one apart. If the training rows skip
// numbers they are too few to have shown every class, and the other splits' labels count too.
int64_t infer_classes(const Data& data) {
  std::set<int32_t> labels = labels_in(data.train);
  const int64_t range = int64_t{*labels.rbegin()} - *labels.begin() + 1;
  if (range > std::ssize(labels) || labels.size() == 1) {
    labels.merge(labels_in(data.validation));
    labels.merge(labels_in(data.test));
  }
  int32_t largest = std::max(*labels.begin(), 0);
  for (const int32_t label : labels) {
    if (label > largest && label - largest - 1 <= kLongestGap) largest = label;
  }
  return std::min(int64_t{largest} + 1, kMaxClasses);
}

}  // namespace

int64_t count_classes(const Data& data, std::optional<int64_t> given) {
  const int64_t classes = given ? *given : infer_classes(data);
  for (const Split* split : {&data.train, &data.validation, &data.test}) {
    for (const int64_t row : split->rows) {
      const int32_t label = split->dataset->label(row);
      if (0 <= label && label < classes) continue;
      throw bad_input("{}: label {} is out of range: the classes are 0 to {}{}", split->dataset->where(row), label,
                      classes - 1, given || label < 0 ? "" : "; if there are more, give --classes");
    }
  }
  return classes;
}

std::vector<int32_t> unseen_classes(const Data& data) {
  const std::set<int32_t> seen = labels_in(data.train);
  std::vector<int32_t> unseen;
  for (int32_t label = 0; label < data.classes; ++label) {
    if (!seen.contains(label)) unseen.push_back(label);
  }
  return unseen;
}

}  // namespace ringlet
