#pragma once

#include <string>
#include <vector>

#include "engine/model.h"

namespace ringlet {

// The whole of a program like `ringlet`, with every command, for these networks. Returns the exit status.
//
//   int main(int argc, char** argv) { return ringlet_main("mine", {my_model()}, {argv + 1, argv + argc}); }
int ringlet_main(const std::string& program, const std::vector<Model>& models,
                 const std::vector<std::string>& arguments);

}  // namespace ringlet
