#include "app/serve/service.h"

#include <absl/strings/strip.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/inference/answer.h"
#include "app/inference/ink.h"
#include "engine/errors.h"
#include "io/cells.h"

namespace ringlet {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr const char* kPage =
#include "serve/page.html.inc"
    ;
constexpr const char* kModels = "/v1/models/";
constexpr int kSpareReaders = 6;  // So that a few large photos do not hold up every small request.
constexpr int64_t kAllImagesBytes = 256 << 20;
constexpr int64_t kAllAnswersBytes = 256 << 20;

std::string json_text(const OrderedJson& json) {
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

Reply json_reply(const OrderedJson& json, int status = 200) { return {status, json_text(json) + "\n"}; }

Reply wrong_method(const Request& request) {
  return error_reply(405, fmt::format("{} takes {}", request.path, request.method == "GET" ? "POST" : "GET"));
}

// At most so much memory goes to answering one instance.
int64_t bytes_of_an_answer(const ModelDescription& model) {
  constexpr int64_t kEachOutput = 28;  // A float, and its text.
  constexpr int64_t kTheRest = 256;
  return model.problem.outputs() * kEachOutput + kTheRest;
}

int64_t bytes_to_answer(const Query& query, const ModelDescription& model) {
  int64_t bytes = std::ssize(query.samples) * bytes_of_an_answer(model);
  for (const Sample& sample : query.samples) bytes += std::ssize(sample.image.pixels) + 4 * std::ssize(sample.numbers);
  return bytes;
}

bool has_unknown_levels(const Answer& answer) { return !answer.unknown_levels.empty(); }

OrderedJson fields_of(const Answer& answer, const ModelDescription& model, bool with_unknown_levels) {
  OrderedJson fields = model.problem.is_regression() ? OrderedJson{{"value", answer.value}}
                                                     : OrderedJson{{"classes", answer.label},
                                                                   {"name", model.class_names[answer.label]},
                                                                   {"probabilities", answer.probabilities}};
  if (with_unknown_levels) fields[kUnknownLevels] = answer.unknown_levels;
  return fields;
}

void append_list(std::string& text, const std::string& key, const std::vector<Answer>& answers, const auto& item_of) {
  text += json_text(key) + ":[";
  for (const Answer& answer : answers) text.append(json_text(item_of(answer))).push_back(',');
  text.back() = ']';
}

// "outputs" by column, or else "predictions". `warning` may be empty. It is written an answer at a time, because one
// tree of JSON for all would take more memory than its text.
void append_json(std::string& text, const std::vector<Answer>& answers, const ModelDescription& model, bool by_column,
                 const std::string& warning) {
  const bool with_unknown_levels = std::ranges::any_of(answers, has_unknown_levels);
  if (model.problem.is_regression() && !with_unknown_levels) {  // TensorFlow Serving does not name an only output.
    text += '{';
    append_list(text, by_column ? "outputs" : "predictions", answers,
                [](const Answer& answer) { return answer.value; });
  } else if (by_column) {
    const OrderedJson first = fields_of(answers.front(), model, with_unknown_levels);
    text += R"({"outputs":{)";
    for (const auto& field : first.items()) {
      append_list(text, field.key(), answers,
                  [&](const Answer& answer) { return fields_of(answer, model, with_unknown_levels).at(field.key()); });
      text += ',';
    }
    text.back() = '}';
  } else {
    text += '{';
    append_list(text, "predictions", answers,
                [&](const Answer& answer) { return fields_of(answer, model, has_unknown_levels(answer)); });
  }
  if (!warning.empty()) text += R"(,"warning":)" + json_text(warning);
  text += "}\n";
}

void append_csv(std::string& text, const std::vector<Answer>& answers, const ModelDescription& model) {
  const bool with_unknown_levels = std::ranges::any_of(answers, has_unknown_levels);
  for (const Answer& answer : answers) {
    text += csv_row(answer, model, true);
    if (with_unknown_levels) text.append(",").append(unknown_levels_cell(answer));
    text += '\n';
  }
}

// As protobuf's JSON has a TensorInfo, with 64-bit numbers as text.
void add_tensor(OrderedJson& tensors, const std::string& name, const char* type, const Shape& of_one = {}) {
  OrderedJson sizes = OrderedJson::array({{{"size", "-1"}, {"name", ""}}});
  for (const int64_t size : of_one) sizes.push_back({{"size", std::to_string(size)}, {"name", ""}});
  tensors[name] = {{"dtype", type}, {"tensor_shape", {{"dim", sizes}, {"unknown_rank", false}}}, {"name", name}};
}

OrderedJson signature_of(const ModelDescription& model) {
  OrderedJson inputs;
  if (model.table) {
    for (const auto& column : model.table->columns)
      add_tensor(inputs, column.name, column.levels.empty() ? "DT_FLOAT" : "DT_STRING");
  } else {
    add_tensor(inputs, "input", "DT_FLOAT", {model.source_size.h, model.source_size.w, model.problem.channels});
  }
  OrderedJson outputs;
  if (model.problem.is_regression()) {
    add_tensor(outputs, "value", "DT_DOUBLE");
  } else {
    add_tensor(outputs, "classes", "DT_INT64");
    add_tensor(outputs, "name", "DT_STRING");
    add_tensor(outputs, "probabilities", "DT_FLOAT", {model.problem.classes});
  }
  return {{"inputs", inputs}, {"outputs", outputs}, {"method_name", "tensorflow/serving/predict"}};
}

// What the page needs, and a signature cannot say.
OrderedJson details_of(const ModelDescription& model) {
  OrderedJson details{{"network", model.model}, {"class_names", model.class_names}};
  if (model.table) {
    details["target"] = model.table->target.name;
    for (const auto& column : model.table->columns)
      details["columns"].push_back({{"name", column.name}, {"mean", column.mean}, {"levels", column.levels}});
  } else {
    details["size"] = {model.source_size.h, model.source_size.w};
    details["digits"] = takes_digits(model);
  }
  return details;
}

}  // namespace

Reply error_reply(int status, const std::string& message) { return json_reply({{"error", message}}, status); }

Service::Service(Predictor& predictor, std::string name, int64_t version)
    : model_(predictor.description()),
      name_(std::move(name)),
      version_(std::to_string(version)),
      parsing_(kMaxBodyBytes),
      readers_(predictor.threads() + kSpareReaders, 0),
      decoding_(kAllImagesBytes),
      answering_(kAllAnswersBytes),
      batcher_(predictor) {}

Reply Service::answer(Request request) {
  try {
    return route(std::move(request));
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    if (error.cause() == Error::Cause::bad_input) return error_reply(400, error.what());
    fmt::print(stderr, "A request failed: {}\n", error.what());
    return error_reply(500, error.what());
  }
}

Reply Service::route(Request request) {
  const bool is_get = request.method == "GET";
  if (request.path == "/ping") return {.content_type = "text/plain"};
  if (request.path == "/invocations") return is_get ? wrong_method(request) : invocations(std::move(request));
  if (request.path.starts_with(kModels)) return tf_serving(std::move(request));
  if (request.path == "/") return is_get ? Reply{200, kPage, "text/html; charset=utf-8"} : wrong_method(request);
  if (request.path == "/metadata") return is_get ? metadata() : wrong_method(request);
  return error_reply(404, fmt::format("no such route; POST to {}{}:predict or /invocations", kModels, name_));
}

// /v1/models/NAME[/versions/V], and then nothing, /metadata or :predict.
Reply Service::tf_serving(Request request) {
  absl::string_view rest = absl::StripPrefix(request.path, kModels);
  const auto take_word = [&] {
    std::string word(rest.substr(0, rest.find_first_of("/:")));
    rest.remove_prefix(word.size());
    return word;
  };
  if (const std::string name = take_word(); name != name_)
    return error_reply(404, fmt::format("no model {}; this server has \"{}\"", in_quotes(name), name_));
  if (absl::ConsumePrefix(&rest, "/labels/") || (absl::ConsumePrefix(&rest, "/versions/") && take_word() != version_))
    return error_reply(404, fmt::format("this server has only version {} of \"{}\"", version_, name_));

  const bool is_get = request.method == "GET";
  if (rest.empty()) return is_get ? status() : wrong_method(request);
  if (rest == "/metadata") return is_get ? metadata() : wrong_method(request);
  if (rest == ":predict") return is_get ? wrong_method(request) : predict(std::move(request), BodyFormat::tf_serving);
  return error_reply(404, "no such route; a model has /metadata and :predict");
}

Reply Service::invocations(Request request) {
  const std::string type = request.content_type;
  // The last is what `curl -d` says if it is not told.
  if (type.empty() || type == "application/json" || type == "application/x-www-form-urlencoded")
    return predict(std::move(request), BodyFormat::any_json);
  if (type == "application/jsonlines" || type == "application/jsons" || type == "application/jsonl")
    return predict(std::move(request), BodyFormat::json_lines);
  if (type == "application/x-npy") return predict(std::move(request), BodyFormat::npy);
  if (type == "text/csv") return predict(std::move(request), BodyFormat::csv);
  if (type.starts_with("image/") || type == "application/x-image" || type == "application/octet-stream")
    return predict(std::move(request), BodyFormat::image);
  return error_reply(415, fmt::format("Content-Type must be application/json, application/jsonlines, "
                                      "application/x-npy, text/csv or image/*, not {}",
                                      in_quotes(type)));
}

Query Service::read(Request& request, BodyFormat format) {
  const Budget::Share room = parsing_.take(std::ssize(request.body));
  const Budget::Share turn = readers_.take(1);
  return read_body(request.body, format, model_, decoding_);
}

Reply Service::predict(Request request, BodyFormat format) {
  // Only its samples tell what a request needs. One that must wait does so without them, and reads them again.
  Query query = read(request, format);
  const int64_t bytes = bytes_to_answer(query, model_);
  Reply reply{.memory = answering_.try_take(bytes)};
  if (!reply.memory) {
    query = {};
    reply.memory = answering_.take(bytes);
    query = read(request, format);
  }

  const auto flag = request.query.find("invert");
  if (flag != request.query.end() && flag->second != "0" && flag->second != "false") {
    if (model_.table) throw bad_input("invert is for images, and this model takes a table's rows");
    std::ranges::for_each(query.samples, invert);
  }
  const bool dark_ink = takes_digits(model_) && std::ranges::any_of(query.samples, has_dark_ink);

  std::vector<Answer> answers;
  for (Outputs& outputs : batcher_.run(std::move(query.samples))) {
    const size_t place = answers.size();
    answers.push_back(answer_of(std::exchange(outputs, {}), model_, fmt::format("instance {}", place)));
    answers.back().unknown_levels = std::move(query.unknown_levels[place]);
  }

  // Room that is never written takes no memory, and a text that grows would be copied.
  reply.body.reserve(answers.size() * bytes_of_an_answer(model_));
  if (format != BodyFormat::tf_serving && request.accept == "text/csv") {
    reply.content_type = "text/csv; charset=utf-8";
    append_csv(reply.body, answers, model_);
  } else {
    constexpr const char* kDarkInk = "an image looks like dark ink on white; a model of MNIST needs ?invert=1 for it";
    append_json(reply.body, answers, model_, query.by_column, dark_ink ? kDarkInk : "");
  }
  return reply;
}

Reply Service::status() const {
  const OrderedJson version{
      {"version", version_}, {"state", "AVAILABLE"}, {"status", {{"error_code", "OK"}, {"error_message", ""}}}};
  return json_reply({{"model_version_status", OrderedJson::array({version})}});
}

Reply Service::metadata() const {
  OrderedJson json{{"model_spec", {{"name", name_}, {"signature_name", ""}, {"version", version_}}}};
  json["metadata"]["signature_def"]["signature_def"]["serving_default"] = signature_of(model_);
  json["metadata"]["ringlet"] = details_of(model_);
  return json_reply(json);
}

}  // namespace ringlet
