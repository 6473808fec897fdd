#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "engine/module.h"

namespace ringlet {

namespace proto::onnx {
class Graph;
}

// Fills in an ONNX graph. Values go by name, and each function returns the name of the one that it adds.
// All shapes are channels first.
class OnnxGraph {
 public:
  using Settings = std::map<std::string, std::variant<int64_t, double, Shape>>;

  // One of ONNX's operators, as of opset 13.
  std::string apply(const std::string& op, const std::vector<std::string>& inputs, const Settings& settings = {});
  std::string constant(const Shape& shape, const std::vector<float>& values);
  std::string reshape(const std::string& value, const Shape& shape);  // Adds nothing for a parameter of that shape.

  // For Ringlet's own use. The first size of an input or output is the batch's, and is left open.
  explicit OnnxGraph(proto::onnx::Graph& graph) : graph_(graph) {}
  std::string input(const std::string& name, const Shape& shape);
  void output(const std::string& value, const std::string& name, const Shape& shape);
  std::string parameter(const Parameter& parameter);  // Under its name and in its shape in the model file.

 private:
  std::string new_name(const std::string& kind);

  proto::onnx::Graph& graph_;
  std::map<std::string, Shape> parameter_shapes_;
  int64_t names_ = 0;
};

}  // namespace ringlet
