#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "app/serve/body.h"
#include "io/formats/array.h"

namespace ringlet {

// The samples of one request, gathered from the forms that clients send. Keeps the request within its limits.
class Instances {
 public:
  Instances(const ModelDescription& model, Budget& decoding) : model_(model), decoding_(decoding) {
    if (model.table) encoder_.emplace(*model.table);
  }

  void add_json(const nlohmann::json& instance);
  void add_image(std::string_view bytes);
  void add_array(const Array& array);
  void add_csv(std::string_view text);

  // Whether a list is one instance rather than several.
  bool is_one(const nlohmann::json& list) const;
  // What an instance may be, in words.
  std::string expected() const;

  Query take();

 private:
  void add(Sample sample, std::vector<std::string> unknown_levels = {});
  void add_pixels(std::vector<float> pixels, Extent size);
  void add_pixel_list(const nlohmann::json& list);
  void add_pixel_csv(std::string_view text);
  void add_row(const TableEncoding& table, RowEncoder& encoder, const nlohmann::json& row);
  std::string next_name() const;

  const ModelDescription& model_;
  Budget& decoding_;
  std::optional<RowEncoder> encoder_;
  Query query_;
  int64_t decoded_pixels_ = 0;
};

}  // namespace ringlet
