#pragma once

#include "io/data/dataset.h"

namespace ringlet {

constexpr int64_t kMaxClasses = 100'000;

// The number of classes, `given` or else told by the labels, after checking that every label is in range.
int64_t count_classes(const Data& data, std::optional<int64_t> given);

// The classes that no training row has.
std::vector<int32_t> unseen_classes(const Data& data);

}  // namespace ringlet
