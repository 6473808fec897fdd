#include "engine/module.h"

#include <algorithm>

#include "engine/errors.h"

namespace ringlet {

Parameter::Parameter(Module* owner, const std::string& local_name, Spec options)
    : name(owner->prefix_ + local_name), spec(std::move(options)) {
  if (spec.file_shape.empty()) spec.file_shape = spec.shape;
  for (Module* module = owner; module != nullptr; module = module->parent_) {
    if (std::ranges::count(module->parameters_, name, &Parameter::name) > 0) {
      throw bad_input("two parameters are named \"{}\"", name);
    }
    module->parameters_.push_back(this);
  }
}

}  // namespace ringlet
