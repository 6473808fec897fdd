#include "io/events/event_file.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>

#include "engine/errors.h"
#include "event.pb.h"
#include "io/formats/tfrecord.h"
#include "io/png.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
namespace pb = proto::board;

// Readers take the files in order of name, so the time in a new one's name must pass the others', whatever the clock.
fs::path next_file_in(const fs::path& folder) {
  constexpr std::string_view kPrefix = "events.out.tfevents.";
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem) throw bad_input("cannot create the folder {} for TensorBoard: {}", folder.string(), problem.message());

  int64_t seconds = std::time(nullptr);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(kPrefix)) continue;
    seconds = std::max<int64_t>(seconds, std::strtoull(&name[kPrefix.size()], nullptr, 10) + 1);
  }
  return folder / fmt::format("{}{:010}.ringlet", kPrefix, seconds);
}

void append(OutputFile& file, int64_t step, pb::Event& event) {
  event.set_step(step);
  event.set_wall_time(std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
  file.write(as_record(event.SerializeAsString()));
}

pb::Value& add_value(pb::Event& event, const std::string& tag) {
  pb::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  return value;
}

pb::Graph::List& add_attribute(pb::Graph::Node& node, const std::string& key) {
  pb::Graph::Attribute& attribute = *node.add_attr();
  attribute.set_key(key);
  return *attribute.mutable_value()->mutable_list();
}

pb::Graph::Node& add_node(pb::Graph& graph, const std::string& name, const std::string& op, const Shape& shape) {
  pb::Graph::Node& node = *graph.add_node();
  node.set_name(name);
  node.set_op(op);
  pb::Graph::Shape& shown = *add_attribute(node, "_output_shapes").add_shape();
  for (const int64_t size : shape) shown.add_dim()->set_size(size);
  return node;
}

// TensorBoard folds the nodes "conv1/weight" and "conv1/conv2d_0" into one box, "conv1".
std::string box_of(const std::string& parameter) {
  const size_t dot = parameter.rfind('.');
  return dot == std::string::npos ? "" : parameter.substr(0, dot) + "/";
}

}  // namespace

// Every file has a START, even a run's first: TensorBoard's Python loader passes over the first one that it meets.
EventFile::EventFile(const fs::path& folder, int64_t first_step) : file_(next_file_in(folder)) {
  pb::Event version;
  version.set_file_version("brain.Event:2");
  append(file_, 0, version);

  pb::Event start;
  start.mutable_session_log()->set_status(pb::Event::SessionLog::START);
  append(file_, first_step, start);
}

void EventFile::add_scalars(int64_t step, const std::map<std::string, double>& by_tag) {
  pb::Event event;
  for (const auto& [tag, number] : by_tag) add_value(event, tag).set_simple_value(static_cast<float>(number));
  append(file_, step, event);
}

void EventFile::add_histogram(int64_t step, const std::string& tag, const Histogram& histogram) {
  const Histogram::Totals& totals = histogram.totals();
  if (totals.count == 0) return;

  pb::Event event;
  pb::Value::Histogram& stored = *add_value(event, tag).mutable_histo();
  stored.set_min(totals.min);
  stored.set_max(totals.max);
  stored.set_num(static_cast<double>(totals.count));
  stored.set_sum(totals.sum);
  stored.set_sum_squares(totals.sum_of_squares);
  for (const Histogram::Bucket& bucket : histogram.buckets()) {
    stored.add_bucket_limit(bucket.upper_edge);
    stored.add_bucket(static_cast<double>(bucket.count));
  }
  append(file_, step, event);
}

void EventFile::add_image(int64_t step, const std::string& tag, const Image& image) {
  pb::Event event;
  pb::Value::Image& stored = *add_value(event, tag).mutable_image();
  stored.set_height(static_cast<int32_t>(image.size.h));
  stored.set_width(static_cast<int32_t>(image.size.w));
  stored.set_colorspace(static_cast<int32_t>(image.channels));
  stored.set_encoded_image_string(encode_png(image));
  append(file_, step, event);
}

void EventFile::add_graph(const Trace& trace) {
  pb::Event event;
  pb::Graph& graph = *event.mutable_graph_def();
  std::map<std::string, std::string> nodes;  // By their values' names in the trace.

  for (const TracedOp& op : trace.ops) {
    std::vector<std::string> inputs;
    std::string box;
    for (const TracedValue& input : op.inputs) {
      if (input.shape.empty()) continue;
      const std::string own_box = box_of(input.name);
      if (!own_box.empty()) box = own_box;
      if (!nodes.contains(input.name)) {  // No op made it.
        const bool fed = input.name.empty() || input.name == "input";
        nodes[input.name] = fed ? "input" : own_box + input.name.substr(own_box.size());
        add_node(graph, nodes[input.name], fed ? "Placeholder" : "Parameter", input.shape);
      }
      inputs.push_back(nodes[input.name]);
    }

    nodes[op.output.name] = box + op.output.name;
    pb::Graph::Node& node = add_node(graph, nodes[op.output.name], op.op, op.output.shape);
    for (const std::string& input : inputs) node.add_input(input);
    for (const auto& [key, numbers] : op.attributes) {
      pb::Graph::List& list = add_attribute(node, key);
      for (const double number : numbers) list.add_f(static_cast<float>(number));
    }
  }
  append(file_, 0, event);
}

}  // namespace ringlet
