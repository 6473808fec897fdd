#include "app/serve/body.h"

#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

#include "app/serve/instances.h"
#include "engine/errors.h"
#include "io/cells.h"
#include "io/formats/npy.h"

namespace ringlet {
namespace {

using Json = nlohmann::json;

constexpr int kMaxNesting = 16;
constexpr int64_t kMaxValues = 4'000'000;  // Parsed, each takes many times the room of its text.

// One quick pass before the parser allocates anything. It also turns the bare NaN, which Python writes for a missing
// value and the parser refuses, into an empty cell of the same length.
void screen(std::string& text) {
  int depth = 0;
  int64_t values = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++i;
    } else if (letter == '[' || letter == '{' || letter == ',') {
      if (letter != ',' && ++depth > kMaxNesting) throw bad_input("the JSON is nested over {} deep", kMaxNesting);
      if (++values > kMaxValues) throw bad_input("the JSON has over {} values", kMaxValues);
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == 'N' && text.compare(i, 3, "NaN") == 0) {
      text.replace(i, 3, " \"\"");
    }
  }
}

Json parse(std::string_view text) {
  constexpr size_t kLongestExcerpt = 200;  // The parser quotes what it last read, which may be the whole body.
  try {
    return Json::parse(text);
  } catch (const Json::exception& problem) {
    const std::string_view words = problem.what();
    throw bad_input("the body is not JSON:{}", words.substr(words.find(']') + 1, kLongestExcerpt));
  }
}

void add_list(const Json& list, std::string_view key, Instances& instances) {
  if (!list.is_array()) throw bad_input("\"{}\" must be a list, of which each item is {}", key, instances.expected());
  for (const Json& instance : list) instances.add_json(instance);
}

// {"a": [1, 2], "b": [3, 4]} holds the rows {"a": 1, "b": 3} and {"a": 2, "b": 4}. For images it has one key.
void add_columns(const Json& columns, Instances& instances) {
  const size_t count = columns.empty() ? 0 : columns.front().size();
  for (const auto& [name, column] : columns.items()) {
    if (!column.is_array() || column.size() != count)
      throw bad_input("\"inputs\": {} must be a list, and all lists of one length", in_quotes(name));
  }
  for (size_t i = 0; i < count; ++i) {
    Json row;
    for (const auto& [name, column] : columns.items()) row[name] = column[i];
    instances.add_json(row);
  }
}

// Returns whether it was by column.
bool add_json_body(const Json& body, BodyFormat format, Instances& instances) {
  const bool by_row = body.contains("instances");
  const bool by_column = body.contains("inputs");
  if (by_row && by_column) throw bad_input(R"(give "instances" or "inputs", not both)");
  if (const Json name = body.contains("signature_name") ? body.at("signature_name") : Json("");
      !name.is_string() || (name != "serving_default" && !name.get<std::string>().empty()))
    throw bad_input("the only signature is \"serving_default\"");

  if (by_row) {
    add_list(body.at("instances"), "instances", instances);
  } else if (by_column) {
    const Json& inputs = body.at("inputs");
    inputs.is_object() ? add_columns(inputs, instances) : add_list(inputs, "inputs", instances);
  } else if (format == BodyFormat::tf_serving) {
    throw bad_input(R"(the body must be an object with "instances" or "inputs": a list, of which each item is {})",
                    instances.expected());
  } else if (body.is_array() && !instances.is_one(body)) {
    add_list(body, "", instances);
  } else {
    instances.add_json(body);
  }
  return by_column;
}

}  // namespace

Query read_body(std::string& body, BodyFormat format, const ModelDescription& model, Budget& decoding) {
  if (body.empty()) throw bad_input("the body is empty");
  Instances instances(model, decoding);
  bool by_column = false;
  if (format == BodyFormat::image) {
    instances.add_image(body);
  } else if (format == BodyFormat::csv) {
    instances.add_csv(body);
  } else if (format == BodyFormat::npy) {
    instances.add_array(read_npy("the body", body));
  } else if (format == BodyFormat::json_lines) {
    screen(body);
    for (const absl::string_view line : absl::StrSplit(body, '\n', absl::SkipWhitespace()))
      add_json_body(parse({line.data(), line.size()}), format, instances);
  } else {
    screen(body);
    by_column = add_json_body(parse(body), format, instances);
  }
  Query query = instances.take();
  query.by_column = by_column;
  if (query.samples.empty()) throw bad_input("the body has no instances; each is {}", instances.expected());
  return query;
}

}  // namespace ringlet
