// A run's network: how it is built, and how it is known. That is by the ops that it runs, never by its name.
#pragma once

#include <string>
#include <vector>

#include "engine/trace.h"

namespace ringlet {

// The model's network, behind the problem's normalisation if that has one.
std::unique_ptr<Module> build_network(const Model& model, const Problem& problem);

// Applies --freeze.
std::unique_ptr<Module> with_frozen(std::unique_ptr<Module> network, const std::vector<std::string>& layers);

int64_t parameter_count(const Module& network, Parameter::Role role = Parameter::Role::trained);
std::vector<Shape> file_shapes(const Model& model, const Problem& problem);  // Of its parameters.

// Each op with its inputs, their shapes and its attributes. Models store these lines: with other wording, none that
// was saved earlier would open. Dropout's rates are left out, since they are settings of a run.
std::vector<std::string> op_lines(const Trace& trace);
std::vector<float> dropout_rates(const Trace& trace);

// Refuses a network that differs from the one that `file` was trained with, if the file says which that was.
void require_same_ops(const std::string& file, const std::vector<std::string>& saved,
                      const std::vector<std::string>& ops, std::string_view advice);

// Refuses --hidden unless each of its widths makes a difference to the model.
void require_use_of_hidden(const Model& model, const Problem& problem);

// Refuses --accumulate if the network has a batch norm that learns.
void require_divisible_batch(const Module& network);

}  // namespace ringlet
