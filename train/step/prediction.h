#pragma once

#include <cstdint>

namespace ringlet {

// What a network said of one row of a split.
struct Prediction {
  int64_t row = 0;    // In the split's data set.
  int32_t label = 0;  // The likeliest class.
  float value = 0;    // That class's probability, or in regression the network's output.
};

}  // namespace ringlet
