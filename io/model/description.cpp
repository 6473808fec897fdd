#include "io/model/description.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/limits.h"

namespace ringlet {
namespace {

using Json = nlohmann::json;

constexpr const char* kVersionKey = "ringlet_format_version";

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

int64_t size_from(const Json& number, int64_t most) {
  if (!number.is_number_integer()) throw bad_input("a size is not a whole number");
  const auto size = number.get<int64_t>();
  if (size < 1 || size > most) throw bad_input("{} is not a size from 1 to {}", size, most);
  return size;
}

Extent extent_from(const Json& pair) {
  return {size_from(pair.at(0), kMaxImageSide), size_from(pair.at(1), kMaxImageSide)};
}

ModelDescription parse(const Metadata& metadata) {
  const Json fields = metadata;
  const auto json_in = [&](const char* key) { return Json::parse(fields.at(key).get<std::string>()); };
  ModelDescription description{.model = fields.at("model"), .class_names = json_in("classes")};
  Problem& problem = description.problem;
  problem.classes = std::ssize(description.class_names);
  if (fields.contains("hidden")) {
    for (const Json& width : json_in("hidden")) problem.hidden.push_back(size_from(width, kMaxHiddenWidth));
  }
  if (fields.contains("normalization"))
    problem.normalization = {json_in("normalization").at("mean"), json_in("normalization").at("deviation")};
  if (fields.contains("network")) description.network = json_in("network");
  if (fields.contains("seen_rows")) description.seen_rows = json_in("seen_rows").get<SeenRows>();

  const Json preprocessing = json_in("preprocessing");
  if (preprocessing.contains("table")) {
    description.table = preprocessing.at("table").get<TableEncoding>();
    problem.features = description.table->features();
  } else {
    const Extent size = extent_from(preprocessing.at("size"));
    std::tie(problem.height, problem.width) = std::tie(size.h, size.w);
    problem.channels = size_from(preprocessing.at("channels"), kMaxImageChannels);
    description.source_size = extent_from(preprocessing.at("source_size"));
    if (preprocessing.contains("background")) read_word(preprocessing.at("background"), description.pixels.background);
    if (preprocessing.contains("pixel_max")) description.pixels.pixel_max = preprocessing.at("pixel_max");
    description.pixels.fills_16_bits = preprocessing.value("fills_16_bits", false);
    if (problem.is_regression()) throw bad_input("it names no classes");
  }
  return description;
}

}  // namespace

Metadata to_metadata(const ModelDescription& description) {
  const Problem& problem = description.problem;
  Json preprocessing = description.table ? Json{{"table", *description.table}}
                                         : Json{{"source_size", {description.source_size.h, description.source_size.w}},
                                                {"size", {problem.height, problem.width}},
                                                {"channels", problem.channels},
                                                {"divide_by", 255}};
  if (description.pixels.background) preprocessing["background"] = word_for(description.pixels.background);
  if (description.pixels.pixel_max) preprocessing["pixel_max"] = *description.pixels.pixel_max;
  if (description.pixels.fills_16_bits) preprocessing["fills_16_bits"] = true;
  const auto& [mean, deviation] = problem.normalization;
  Metadata metadata{{"format", "pt"},  // What PyTorch's loaders look for.
                    {kVersionKey, std::to_string(mean.empty() ? 1 : kModelFormatVersion)},
                    {"model", description.model},
                    {"preprocessing", text_of(preprocessing)},
                    {"classes", text_of(description.class_names)}};
  if (!problem.hidden.empty()) metadata["hidden"] = text_of(problem.hidden);
  if (!mean.empty()) metadata["normalization"] = text_of({{"mean", mean}, {"deviation", deviation}});
  if (!description.network.empty()) metadata["network"] = text_of(description.network);
  if (description.seen_rows) metadata["seen_rows"] = text_of(*description.seen_rows);
  return metadata;
}

bool has_description(const Metadata& metadata) { return metadata.contains(kVersionKey); }

ModelDescription description_from(const Metadata& metadata, const std::string& file) {
  check_version(metadata, file);
  if (!has_description(metadata)) {
    throw bad_input(
        "{}: not a Ringlet model: it has weights, but does not say of which network; `ringlet train --init` takes such "
        "a file",
        file);
  }
  try {
    return parse(metadata);
  } catch (const std::exception& problem) {
    throw bad_input("{}: its metadata is damaged: {}", file, problem.what());
  }
}

void check_version(const Metadata& metadata, const std::string& file) {
  const auto version = metadata.find(kVersionKey);
  if (version == metadata.end() || std::strtol(version->second.c_str(), nullptr, 10) <= kModelFormatVersion) return;
  throw bad_input("{}: has format version {}, and this Ringlet reads up to {}; upgrade it", file, version->second,
                  kModelFormatVersion);
}

}  // namespace ringlet
