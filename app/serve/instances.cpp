#include "app/serve/instances.h"

#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/image/formats.h"
#include "io/model/torch_layout.h"
#include "io/table/header.h"
#include "io/table/table_set.h"

namespace ringlet {
namespace {

using Json = nlohmann::json;

constexpr int64_t kMaxInstances = 10'000;
constexpr int64_t kMaxNumbers = 16 << 20;  // In a request's inputs and outputs: 111 colour images of 224x224.
constexpr int64_t kMaxDecodedPixels = 2 * kMaxPhotoPixels;  // A small file can hold a huge image.

int64_t most_instances(const ModelDescription& model) {
  const int64_t numbers = element_count(model.problem.input(1)) + model.problem.outputs();
  return std::clamp<int64_t>(kMaxNumbers / numbers, 1, kMaxInstances);
}

// A way to list an image's numbers.
struct Layout {
  Shape shape;
  Extent size;
  bool channels_first = false;
};

std::vector<Layout> layouts_for(const ModelDescription& model) {
  const int64_t channels = model.problem.channels;
  std::vector<Extent> sizes{model.source_size};
  if (const Extent own(model.problem.height, model.problem.width); own != model.source_size) sizes.push_back(own);
  std::vector<Layout> layouts;
  for (const Extent size : sizes) {
    layouts.push_back({{size.area() * channels}, size});
    if (channels == 1) layouts.push_back({{size.h, size.w}, size});
    layouts.push_back({{size.h, size.w, channels}, size});
    layouts.push_back({{channels, size.h, size.w}, size, true});
  }
  return layouts;
}

std::optional<Layout> layout_of(const Shape& shape, const ModelDescription& model) {
  const std::vector<Layout> layouts = layouts_for(model);
  const auto layout = std::ranges::find(layouts, shape, &Layout::shape);
  return layout == layouts.end() ? std::nullopt : std::optional(*layout);
}

// As its first elements show it.
Shape shape_of_list(const Json& list) {
  Shape shape;
  for (const Json* level = &list; level->is_array(); level = &level->front()) {
    shape.push_back(std::ssize(*level));
    if (level->empty()) break;
  }
  return shape;
}

// False unless it is all numbers, in just this shape.
bool flatten(const Json& list, std::span<const int64_t> shape, std::vector<float>& numbers) {
  if (shape.empty()) {
    if (list.is_number()) numbers.push_back(list.get<float>());
    return list.is_number();
  }
  return list.is_array() && std::ssize(list) == shape.front() &&
         std::ranges::all_of(list, [&](const Json& inner) { return flatten(inner, shape.subspan(1), numbers); });
}

}  // namespace

std::string Instances::next_name() const { return fmt::format("instance {}", query_.samples.size()); }

std::string Instances::expected() const {
  std::vector<std::string> words;
  if (model_.table) {
    for (const TableEncoding::Column& column : model_.table->columns) words.push_back(column.name);
    return fmt::format("an object with the keys {}, or a list of these {} values", in_quotes(words), words.size());
  }
  for (const Layout& layout : layouts_for(model_)) words.push_back(to_string(layout.shape));
  return fmt::format(R"(numbers in the shape {}, or an image file as {{"b64": "..."}})", fmt::join(words, " or "));
}

bool Instances::is_one(const Json& list) const {
  if (!list.empty() && list.front().is_primitive()) return true;
  return !model_.table && layout_of(shape_of_list(list), model_).has_value();
}

Query Instances::take() {
  if (encoder_) encoder_->check();
  return std::move(query_);
}

void Instances::add(Sample sample, std::vector<std::string> unknown_levels) {
  if (std::ssize(query_.samples) == most_instances(model_))
    throw bad_input("a request to this model may have at most {} instances", query_.samples.size());
  query_.samples.push_back(std::move(sample));
  query_.unknown_levels.push_back(std::move(unknown_levels));
}

void Instances::add_json(const Json& instance) {
  if (model_.table && encoder_) return add_row(*model_.table, *encoder_, instance);
  if (instance.is_array()) return add_pixel_list(instance);
  if (!instance.is_object() || instance.size() != 1)
    throw bad_input("{}: expected {}, found a JSON {}", next_name(), expected(), instance.type_name());

  // The network has one input, so whatever a client calls it will do.
  if (!instance.contains("b64")) return add_json(instance.front());
  std::string bytes;
  if (!instance.front().is_string() || !absl::Base64Unescape(instance.front().get_ref<const std::string&>(), &bytes))
    throw bad_input("{}: \"b64\" is not base64 text", next_name());
  add_image(bytes);
}

void Instances::add_image(std::string_view bytes) {
  if (model_.table) throw bad_input("this model takes a table's rows, not images: each is {}", expected());
  const Raster header = decode_raster(bytes, next_name(), true);
  const int64_t bytes_a_pixel = kMaxImageChannels * (header.depth == Raster::Depth::bytes ? 1 : size_of(DType::f32));
  const Budget::Share room = decoding_.take(header.image.size.area() * bytes_a_pixel);
  Image image = decode_image(bytes, next_name(), model_.pixels, model_.problem.channels);
  decoded_pixels_ += image.size.area();
  if (decoded_pixels_ > kMaxDecodedPixels)
    throw bad_input("the images of one request may have at most {} pixels in all", kMaxDecodedPixels);
  add(sample_of(std::move(image), model_));
}

void Instances::add_pixel_list(const Json& list) {
  const Shape shape = shape_of_list(list);
  const std::optional<Layout> layout = layout_of(shape, model_);
  if (!layout) throw bad_input("{}: expected {}, found the shape {}", next_name(), expected(), to_string(shape));
  std::vector<float> pixels;
  if (!flatten(list, shape, pixels))
    throw bad_input("{}: expected {}, found uneven lists or what is not a number", next_name(), expected());
  if (layout->channels_first)
    pixels = to_channels_last(pixels, {1, layout->size.h, layout->size.w, model_.problem.channels});
  add_pixels(std::move(pixels), layout->size);
}

// Pixels run from 0 to 1. Only if one is above that are they taken for bytes, and then they must all be bytes.
// With --pixel-max they run up to that instead.
void Instances::add_pixels(std::vector<float> pixels, Extent size) {
  const auto is_fraction = [](float pixel) { return 0 <= pixel && pixel <= 1; };
  const auto is_byte = [](float pixel) { return 0 <= pixel && pixel <= UINT8_MAX && pixel == std::floor(pixel); };
  const bool fractions = std::ranges::all_of(pixels, is_fraction);
  if (!fractions && model_.pixels.pixel_max) {
    PixelRange range;
    for (const float pixel : pixels) range.add(pixel);
    const double white = range.white(model_.pixels, next_name());
    for (float& pixel : pixels) pixel = to_byte(pixel, white);
  }
  if (!fractions && !std::ranges::all_of(pixels, is_byte)) {
    const auto [least, most] = std::ranges::minmax(pixels);
    throw bad_input("{}: pixels must be from 0 to 1, or whole numbers from 0 to 255; these run from {} to {}",
                    next_name(), least, most);
  }
  if (fractions && size == Extent(model_.problem.height, model_.problem.width))
    return add({.numbers = std::move(pixels)});

  Image image{size, model_.problem.channels};
  for (const float pixel : pixels) image.pixels.push_back(std::lround(fractions ? pixel * UINT8_MAX : pixel));
  add({.image = std::move(image)});
}

// One instance, or a batch of them along the first axis.
void Instances::add_array(const Array& array) {
  const bool is_single = array.shape.size() < 2 || (!model_.table && layout_of(array.shape, model_));
  const Shape one(array.shape.begin() + (is_single ? 0 : 1), array.shape.end());
  const int64_t count = element_count(one);
  const std::optional<Layout> layout = model_.table ? std::nullopt : layout_of(one, model_);
  if (model_.table ? one != Shape{std::ssize(model_.table->columns)} : !layout || array.element.is_text())
    throw bad_input("expected {}, or a batch of them; found an array of {}", expected(), to_string(array.shape));

  for (int64_t first = 0; first < element_count(array.shape); first += count) {
    if (layout) {
      const std::vector<double> numbers = array.numbers(first, count);
      const std::vector<float> pixels(numbers.begin(), numbers.end());
      const Shape stored{1, layout->size.h, layout->size.w, model_.problem.channels};
      add_pixels(layout->channels_first ? to_channels_last(pixels, stored) : pixels, layout->size);
    } else {
      Json row = Json::array();
      for (int64_t i = first; i < first + count; ++i) row.push_back(array.text(i));
      add_json(row);
    }
  }
}

void Instances::add_csv(std::string_view text) {
  if (!model_.table) return add_pixel_csv(text);
  encode_csv(*model_.table, text,
             [&](EncodedRow row) { add({.numbers = std::move(row.features)}, std::move(row.unknown_levels)); });
}

void Instances::add_pixel_csv(std::string_view text) {
  CsvReader reader("body", text);
  const std::optional<Layout> layout = layout_of({reader.columns()}, model_);
  if (!layout) {
    throw reader.error(fmt::format("expected {} pixels on a line, found {}", layouts_for(model_).front().shape.front(),
                                   reader.columns()));
  }
  const auto is_number = [](std::string_view cell) { return parse_any_number(trimmed(cell)).has_value(); };
  const bool has_header = std::ranges::none_of(reader.cells(), is_number) || Header(reader).counts_up();
  for (bool more = !has_header || reader.next(); more; more = reader.next()) {
    std::vector<float> pixels;
    for (const std::string_view cell : reader.cells()) {
      const std::optional<double> pixel = parse_any_number(trimmed(cell));
      if (!pixel) throw reader.error(fmt::format("{} is not a number", in_quotes(cell)));
      pixels.push_back(static_cast<float>(*pixel));
    }
    add_pixels(std::move(pixels), layout->size);
  }
}

// Keys that the model does not know are passed over, as columns are in a file. null is an empty cell.
void Instances::add_row(const TableEncoding& table, RowEncoder& encoder, const Json& row) {
  if (!row.is_object() && (!row.is_array() || row.size() != table.columns.size())) {
    throw bad_input("{}: expected {}, found {}", next_name(), expected(),
                    row.is_array() ? fmt::format("{} values", row.size()) : fmt::format("a JSON {}", row.type_name()));
  }
  std::vector<std::string> cells;
  for (const TableEncoding::Column& column : table.columns) {
    if (row.is_object() && !row.contains(column.name))
      throw bad_input("{}: has no {}; expected {}", next_name(), in_quotes(column.name), expected());
    const Json& value = row.is_object() ? row.at(column.name) : row.at(cells.size());
    if (value.is_structured())
      throw bad_input("{}: {} must be a number or text, not an {}", next_name(), in_quotes(column.name),
                      value.type_name());
    cells.push_back(value.is_null() ? "" : value.is_string() ? value.get<std::string>() : value.dump());
  }

  EncodedRow encoded;
  try {
    encoded = encoder.encode(cells);
  } catch (const Error& error) {
    throw bad_input("{}: {}", next_name(), error.what());
  }
  add({.numbers = std::move(encoded.features)}, std::move(encoded.unknown_levels));
}

}  // namespace ringlet
