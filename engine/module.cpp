#include "engine/module.h"

#include <algorithm>

#include "engine/errors.h"

namespace ringlet {

Parameter::Parameter(Module* owner, const std::string& local_name, Spec options)
    : name(owner->prefix_ + local_name), spec(std::move(options)) {
  const Shape& shape = spec.shape;
  if (spec.file_shape.empty())
    spec.file_shape = shape.size() == 4 ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape;
  if (!spec.values.empty() && std::ssize(spec.values) != element_count(shape))
    throw bad_input("the parameter \"{}\" needs {} values, not {}", name, element_count(shape), spec.values.size());
  for (Module* module = owner; module != nullptr; module = module->parent_) {
    if (std::ranges::count(module->parameters_, name, &Parameter::name) > 0) {
      throw bad_input("two parameters are named \"{}\"", name);
    }
    module->parameters_.push_back(this);
  }
}

}  // namespace ringlet
