#include "engine/module.h"

#include <algorithm>
#include <utility>

#include "engine/errors.h"

namespace ringlet {

Module::Module(Module* parent, const std::string& name)
    : parent_(parent), prefix_(parent->prefix_ + name + (name.empty() ? "" : ".")) {
  parent->children_.push_back(this);
}

Tensor Module::operator()(Context& cx, Tensor x) {
  if (cx.has_tape()) cx.tape_->prune();
  const auto restore = [outer = cx.mode](Context* context) { context->mode = outer; };
  const std::unique_ptr<Context, decltype(restore)> on_return(&cx, restore);
  if (mode == Mode::evaluation) cx.mode = mode;
  return forward(cx, std::move(x));
}

void Module::freeze() {
  for (Parameter* parameter : parameters_) {
    if (parameter->value) throw bad_input("freeze \"{}\" before the network gets its Weights", parameter->name);
    parameter->spec.trained = false;
  }
}

void Module::fold() {
  for (Module* child : children_) child->fold();
}

bool Module::is_held_in_evaluation() const {
  return mode == Mode::evaluation || (parent_ != nullptr && parent_->is_held_in_evaluation());
}

void Module::adopt(Module& network) {
  network.parent_ = this;
  children_.push_back(&network);
  parameters_.insert(parameters_.end(), network.parameters_.begin(), network.parameters_.end());
}

Parameter::Parameter(Module* owner, const std::string& local_name, Spec options)
    : name(owner != nullptr ? owner->prefix_ + local_name : ""), spec(std::move(options)) {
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
