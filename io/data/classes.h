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

  int32_t key_for(const std::string& name);  // Adds the name if it is new.

 private:
  std::map<std::string, int32_t> keys_;
};

// The class of each label.
using ClassMap = std::map<int32_t, int32_t>;

// Sets data.classes and data.class_names: the model's if there is one, and otherwise those of the training rows. A
// label of no such class is an error.
ClassMap resolve_classes(Data& data, const Labels& labels, const DataOptions& options);

// The classes that no training row has.
std::vector<int32_t> unseen_classes(const Data& data);

}  // namespace ringlet
