#include "io/data/classes.h"

#include <algorithm>
#include <set>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/unicode.h"

namespace ringlet {
namespace {

constexpr int32_t kLongestGap = 10;  // Of unused numbers between two labels.

std::set<int32_t> labels_in(const Split& split) {
  std::set<int32_t> labels;
  for (const int64_t row : split.rows) labels.insert(split.dataset->label(row));
  return labels;
}

std::set<int32_t> labels_in(const Data& data) {
  std::set<int32_t> labels;
  for (const Split* split : {&data.train, &data.validation, &data.test}) labels.merge(labels_in(*split));
  return labels;
}

// Files of numbered labels do not say how many classes there are, so a stray label has to be told from a rare class.
// Classes run from 0 to the largest training label, unless a long gap sets that one apart. If the training rows skip
// numbers they are too few to have shown every class, and the other splits' labels count too.
int64_t infer_classes(const Data& data) {
  std::set<int32_t> labels = labels_in(data.train);
  const int64_t range = int64_t{*labels.rbegin()} - *labels.begin() + 1;
  if (range > std::ssize(labels) || labels.size() == 1) labels = labels_in(data);
  int32_t largest = std::max(*labels.begin(), 0);
  for (const int32_t label : labels) {
    if (label > largest && label - largest - 1 <= kLongestGap) largest = label;
  }
  return std::min(int64_t{largest} + 1, kMaxClasses);
}

// The number of classes, `given` or else told by the labels, after checking that every label is in range.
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

std::string name_of(int32_t label, const Labels& labels) {
  const auto name = labels.names.find(label);
  return name != labels.names.end() ? name->second : std::to_string(label);
}

int32_t first_label(const std::set<int32_t>& used, const Labels& labels) {
  return labels.may_start_at_one && !used.contains(0) ? 1 : 0;
}

ClassMap classes_by_number(Data& data, const Labels& labels, std::optional<int64_t> given) {
  const std::set<int32_t> used = labels_in(data);
  // With --classes, the labels start at 1 only if they cannot start at 0.
  const int32_t first = given && *used.rbegin() != *given ? 0 : first_label(used, labels);
  const int64_t end = count_classes(data, given ? std::optional(*given + first) : std::nullopt);
  if (first == 1) data.notes.emplace_back("the labels start at 1, so label 1 is class 0");
  ClassMap classes;
  for (int32_t label = first; label < end; ++label) {
    classes[label] = label - first;
    data.class_names.push_back(name_of(label, labels));
  }
  return classes;
}

std::vector<std::string> sorted_training_names(const Data& data, const Labels& labels, std::optional<int64_t> given) {
  std::vector<std::string> names;
  for (const int32_t label : labels_in(data.train)) names.push_back(labels.names.at(label));
  std::ranges::sort(names);
  if (names.size() == 1) throw bad_input("{}: has only one class to train on, \"{}\"", data.location, names.front());
  if (std::ssize(names) > kMaxClasses)
    throw bad_input("{}: its {} classes are over the limit of {}", data.location, names.size(), kMaxClasses);
  if (given && *given != std::ssize(names))
    throw bad_input("--classes {}: {} names {} classes", *given, data.location, names.size());
  return names;
}

Error unknown_class(const Data& data, int32_t label, const std::string& name, std::string_view whose) {
  constexpr size_t kListed = 12;
  std::string where;
  for (const Split* split : {&data.test, &data.validation, &data.train}) {
    const auto row = std::ranges::find(split->rows, label, [&](int64_t other) { return split->dataset->label(other); });
    if (row != split->rows.end()) where = split->dataset->where(*row);
  }
  return bad_input("{}: unknown class \"{}\"; {} classes are {}", where, name, whose,
                   first_few(data.class_names, kListed));
}

// Finds each label among data.class_names: by name where both sides have names, and otherwise by number.
ClassMap match_classes(const Data& data, const Labels& labels, std::string_view whose) {
  const std::vector<std::string>& known = data.class_names;
  const bool known_by_number = std::ranges::all_of(
      known, [](const std::string& name) { return std::ranges::all_of(name, absl::ascii_isdigit); });
  std::map<std::string, int32_t> places;
  for (int32_t place = 0; place < std::ssize(known); ++place) places.emplace(composed(known[place]), place);

  const std::set<int32_t> used = labels_in(data);
  ClassMap classes;
  for (const int32_t label : used) {
    std::string name = name_of(label, labels);
    if (labels.numbered && known_by_number && !places.contains(name)) name = std::to_string(label);
    const int64_t own_place = int64_t{label} - first_label(used, labels);
    const bool in_range = labels.numbered && own_place >= 0 && own_place < std::ssize(known);
    const bool only_a_number = !known_by_number && !labels.names.contains(label);
    if (in_range && (only_a_number || known[own_place] == name)) {  // Two classes may share a name.
      classes[label] = static_cast<int32_t>(own_place);
    } else if (places.contains(name)) {
      classes[label] = places.at(name);
    } else {
      throw unknown_class(data, label, name, whose);
    }
  }
  return classes;
}

}  // namespace

std::string class_name(const std::string& name, std::string_view where) {
  if (!is_utf8(name)) throw bad_input("{}: the name of its class is not UTF-8; rename the class", where);
  return composed(name);
}

int32_t Labels::key_for(const std::string& name, std::string_view where) {
  if (const auto known = keys_.find(name); known != keys_.end()) return known->second;
  const auto [key, is_new] = keys_.emplace(class_name(name, where), static_cast<int32_t>(names.size()));
  if (is_new) names[key->second] = key->first;
  return keys_[name] = key->second;
}

void Labels::name_all(const std::vector<std::string>& in_order, std::string_view where) {
  if (std::ssize(in_order) > kMaxClasses)
    throw bad_input("{}: its {} classes are over the limit of {}", where, in_order.size(), kMaxClasses);
  for (int32_t label = 0; label < std::ssize(in_order); ++label) names[label] = class_name(in_order[label], where);
  if (!in_order.empty()) count = std::ssize(in_order);
}

ClassMap resolve_classes(Data& data, const Labels& labels, const DataOptions& options) {
  ClassMap classes;
  if (options.model != nullptr) {
    data.class_names = options.model->class_names;
    classes = match_classes(data, labels, "the model's");
  } else if (labels.numbered) {
    classes = classes_by_number(data, labels, options.classes ? options.classes : labels.count);
  } else {
    data.class_names = sorted_training_names(data, labels, options.classes);
    classes = match_classes(data, labels, "the training");
  }
  data.classes = std::ssize(data.class_names);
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
