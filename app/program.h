// Whole programs for your own networks. Each function is all of a `main`, and returns the exit status.
#pragma once

#include <string>
#include <vector>

#include "engine/model.h"

namespace ringlet {

// A program that trains: its name in messages, its networks, and what it falls back on.
struct TrainProgram {
  std::string name;
  std::vector<Model> models;
  std::string default_model;  // If empty, --model must choose among several.
  std::string default_data;   // If empty, --data is required.
};

// A program like `train_mnist`: it starts MPI, reads the train flags, and trains.
int train_main(const TrainProgram& program, const std::vector<std::string>& arguments);

// A program like `ringlet`, with every command: train, eval, predict, export, serve and the rest.
int ringlet_main(const std::string& program, const std::vector<Model>& models,
                 const std::vector<std::string>& arguments);

// Where the MNIST that comes with Ringlet is.
std::string mnist_folder();

}  // namespace ringlet
