// Which NumPy arrays are the inputs and the labels of which split, by the names that people give them.
#pragma once

#include "io/data/splits.h"
#include "io/formats/npy.h"

namespace ringlet {

struct NumpyPair {
  Part part = Part::train;
  NpyEntry inputs;
  std::optional<NpyEntry> labels;  // Never when predicting.
};

struct NumpySet {
  std::string location;
  std::vector<NumpyPair> pairs;  // Those for training first.
  std::optional<NpyEntry> class_names;
};

// `inputs` and `labels` are names that the user gave, or empty. Arrays that it has no use for go into the notes.
NumpySet find_arrays(Listing& listing, Purpose purpose, const std::string& inputs, const std::string& labels);

}  // namespace ringlet
