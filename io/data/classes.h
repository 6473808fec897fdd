#pragma once

#include <map>

#include "io/data/dataset.h"
#include "io/data/options.h"

namespace ringlet {

constexpr int64_t kMaxClasses = 100'000;

// What a format says of its labels, besides their values.
struct Labels {
  std::map<int32_t, std::string> names;
  bool numbered = true;           // False if the files have only names, and labels are just keys into `names`.
  bool may_start_at_one = false;  // As TensorFlow's image converters number them.
  std::optional<int64_t> count;   // Of the classes, if the files list them all.

  // In these, `where` is what an error names.
  int32_t key_for(const std::string& name, std::string_view where);  // Adds the name if it is new.
  void name_all(const std::vector<std::string>& in_order, std::string_view where);

 private:
  std::map<std::string, int32_t> keys_;
};

// A name as a model keeps it: composed, so that it is the same from Linux and from macOS. It must be UTF-8.
std::string class_name(const std::string& name, std::string_view where);

// The class of each label.
using ClassMap = std::map<int32_t, int32_t>;

// Sets data.classes and data.class_names: the model's if there is one, and otherwise those of the training rows. A
// label of no such class is an error.
ClassMap resolve_classes(Data& data, const Labels& labels, const DataOptions& options);

// The classes that no training row has.
std::vector<int32_t> unseen_classes(const Data& data);

}  // namespace ringlet
