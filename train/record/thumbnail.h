// Small pictures of the data, for TensorBoard and the report.
#pragma once

#include <vector>

#include "io/data/dataset.h"
#include "io/image/image.h"

namespace ringlet {

// Grey or RGB, and shrunk if it is more than about a hundred pixels on a side.
Image thumbnail(Image image);
Image thumbnail(const Data& data, const Dataset& dataset, int64_t row);

// Up to `most` items, spread evenly: the first rows of a set are often all of one class.
template <class Item>
std::vector<Item> evenly_spaced(const std::vector<Item>& items, size_t most) {
  std::vector<Item> picked(std::min(most, items.size()));
  for (size_t i = 0; i < picked.size(); ++i) picked[i] = items[i * items.size() / picked.size()];
  return picked;
}

}  // namespace ringlet
