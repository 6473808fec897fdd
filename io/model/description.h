#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/model.h"
#include "io/data/seen_rows.h"
#include "io/data/table_encoding.h"
#include "io/image/pixel_rules.h"
#include "io/model/safetensors.h"

namespace ringlet {

constexpr int kModelFormatVersion = 2;  // It adds the normalisation. A model without one is written as version 1.

// What it takes, besides the weights, to rebuild a network, feed it and read its outputs.
struct ModelDescription {
  std::string model;
  Problem problem;
  Extent source_size;  // Of the bytes that it was trained on, before prepare_batch resized them.
  std::vector<std::string> class_names;
  std::optional<TableEncoding> table;
  PixelRules pixels;

  // The models of 0.1.0 have neither.
  std::vector<std::string> network;  // Its traced ops, a line each.
  std::optional<SeenRows> seen_rows;
};

// As the metadata of a safetensors file, and back. `file` is what errors name.
Metadata to_metadata(const ModelDescription& description);
ModelDescription description_from(const Metadata& metadata, const std::string& file);

bool has_description(const Metadata& metadata);  // PyTorch's files have none.

// Refuses the files of a later release. One with no version, such as PyTorch's, passes.
void check_version(const Metadata& metadata, const std::string& file);

}  // namespace ringlet
