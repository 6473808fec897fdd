// What follows from --init, whose weights may be for other classes, and for colour where the data is grey.
#pragma once

#include "io/model/description.h"
#include "train/plan/flags.h"

namespace ringlet {

// From --normalize, else as the weights of --init were trained, else the model's own. `init` describes those weights
// if Ringlet wrote them.
Normalization normalization_for(const Flags& flags, const Model& model, const Problem& problem,
                                const std::optional<ModelDescription>& init);

// Loads --init, but for a head that is for other classes and is not the whole network. Returns what the banner should
// say of that, or nothing.
std::string load_init(const Flags& flags, const Model& model, const Problem& problem,
                      const std::vector<std::string>& class_names, const std::optional<ModelDescription>& init,
                      const Module& network);

}  // namespace ringlet
