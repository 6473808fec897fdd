#include "io/model/onnx/graph.h"

#include "engine/errors.h"
#include "engine/parameters.h"
#include "io/model/torch_layout.h"
#include "onnx.pb.h"

namespace ringlet {
namespace {

namespace pb = proto::onnx;

void describe(pb::ValueInfo& value, const std::string& name, const Shape& shape) {
  value.set_name(name);
  pb::ValueInfo::TensorType& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(pb::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const int64_t size : std::span(shape).subspan(1)) type.mutable_shape()->add_dim()->set_dim_value(size);
}

pb::Tensor& add_tensor(pb::Graph& graph, const std::string& name, pb::DataType type, const Shape& shape) {
  pb::Tensor& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  return tensor;
}

void append(pb::Tensor& tensor, const std::vector<float>& values) {
  tensor.mutable_raw_data()->append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
}

}  // namespace

std::string OnnxGraph::input(const std::string& name, const Shape& shape) {
  describe(*graph_.add_input(), name, shape);
  return name;
}

void OnnxGraph::output(const std::string& value, const std::string& name, const Shape& shape) {
  if (graph_.node().empty() || graph_.node().rbegin()->output(0) != value) apply("Identity", {value});
  graph_.mutable_node()->rbegin()->set_output(0, name);
  describe(*graph_.add_output(), name, shape);
}

std::string OnnxGraph::parameter(const Parameter& parameter) {
  pb::Tensor& tensor = add_tensor(graph_, parameter.name, pb::FLOAT, parameter.spec.file_shape);
  tensor.mutable_raw_data()->reserve(element_count(parameter.spec.shape) * sizeof(float));
  for_each_piece(parameter.exact, [&](const Tensor& piece, int64_t /*first*/) {
    append(tensor, to_channels_first(piece.download(), piece.shape()));
  });
  parameter_shapes_[parameter.name] = parameter.spec.file_shape;
  return parameter.name;
}

std::string OnnxGraph::constant(const Shape& shape, const std::vector<float>& values) {
  pb::Tensor& tensor = add_tensor(graph_, new_name("constant"), pb::FLOAT, shape);
  append(tensor, values);
  return tensor.name();
}

std::string OnnxGraph::apply(const std::string& op, const std::vector<std::string>& inputs, const Settings& settings) {
  pb::Node& node = *graph_.add_node();
  node.set_name(new_name(op));
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(node.name());

  for (const auto& [name, setting] : settings) {
    pb::Attribute& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const Shape* list = std::get_if<Shape>(&setting)) {
      attribute.set_type(pb::Attribute::INTS);
      attribute.mutable_ints()->Add(list->begin(), list->end());
    } else if (const double* number = std::get_if<double>(&setting)) {
      attribute.set_type(pb::Attribute::FLOAT);
      attribute.set_f(static_cast<float>(*number));
    } else {
      attribute.set_type(pb::Attribute::INT);
      attribute.set_i(std::get<int64_t>(setting));
    }
  }
  return node.name();
}

std::string OnnxGraph::reshape(const std::string& value, const Shape& shape) {
  if (parameter_shapes_.contains(value) && parameter_shapes_.at(value) == shape) return value;
  pb::Tensor& sizes = add_tensor(graph_, new_name("shape"), pb::INT64, {std::ssize(shape)});
  sizes.mutable_int64_data()->Add(shape.begin(), shape.end());
  return apply("Reshape", {value, sizes.name()});
}

std::string OnnxGraph::new_name(const std::string& kind) { return fmt::format("{}_{}", kind, names_++); }

}  // namespace ringlet
