#include "io/formats/example.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "engine/errors.h"
#include "example.pb.h"
#include "io/image/formats.h"

namespace ringlet {
namespace {

using Feature = proto::Example::Feature;
using Names = std::vector<std::string>;

const Names kImageFeatures{"image_raw", "image", "image/encoded"};
const Names kNumberFeatures{"label", "class", "image/class/label"};
const Names kNameFeatures{"label", "class", "image/class/text", "class_name", "label_name"};

class Features {
 public:
  explicit Features(std::string_view record) {
    if (!example_.ParseFromArray(record.data(), static_cast<int>(record.size())))
      throw bad_input("not a tf.train.Example");
  }

  // A feature that is not there has no values. Of two with one name the last counts, as in any protobuf map.
  const Feature& operator[](const std::string& name) const {
    const Feature* found = &Feature::default_instance();
    for (const proto::Example::Entry& entry : example_.features().feature()) {
      if (entry.key() == name) found = &entry.value();
    }
    return *found;
  }

  bool has_bytes(const std::string& name) const { return (*this)[name].bytes_list().value_size() > 0; }
  int64_t count_of_numbers(const std::string& name) const {
    return (*this)[name].int64_list().value_size() + (*this)[name].float_list().value_size();
  }
  bool has_image(const std::string& name) const { return has_bytes(name) || count_of_numbers(name) > 0; }
  bool has_text(const std::string& name) const { return has_bytes(name) && !has_raw_integer(name); }
  bool has_number(const std::string& name) const { return count_of_numbers(name) > 0 || has_raw_integer(name); }

  const std::string& text(const std::string& name) const {
    const auto& values = (*this)[name].bytes_list().value();
    require_one(name, values.size(), "string of bytes");
    return values[0];
  }

  int64_t integer(const std::string& name) const {
    if (has_raw_integer(name))
      return static_cast<int64_t>(Element{'i', std::ssize(text(name))}.number(text(name).data()));
    const auto& integers = (*this)[name].int64_list().value();
    const auto& floats = (*this)[name].float_list().value();
    require_one(name, integers.size() + floats.size(), "whole number");
    if (floats.empty()) return integers[0];
    constexpr float kLargestExact = 1 << 24;
    if (floats[0] != std::floor(floats[0]) || std::abs(floats[0]) > kLargestExact)
      throw bad_input("feature \"{}\" is {}, not a whole number", name, floats[0]);
    return static_cast<int64_t>(floats[0]);
  }

  std::string listed() const {
    std::set<std::string> names;
    for (const proto::Example::Entry& entry : example_.features().feature()) names.insert('"' + entry.key() + '"');
    return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
  }

 private:
  // A small integer's tobytes() ends in a zero, as no text does.
  bool has_raw_integer(const std::string& name) const {
    const auto& values = (*this)[name].bytes_list().value();
    return values.size() == 1 && (values[0].size() == 4 || values[0].size() == 8) && values[0].back() == '\0';
  }

  void require_one(const std::string& name, int count, std::string_view kind) const {
    if (count == 1) return;
    if (!has_image(name)) throw bad_input("has no feature \"{}\"; it has {}", name, listed());
    throw bad_input("feature \"{}\" must be one {}, but it holds {}", name, kind,
                    count > 1 ? std::to_string(count) : "another type");
  }

  proto::Example example_;
};

std::string first_with(const Features& features, const Names& names, bool (Features::*has)(const std::string&) const) {
  for (const std::string& name : names) {
    if ((features.*has)(name)) return name;
  }
  return "";
}

// 0 if the record does not say.
int64_t dimension(const Features& features, const Names& names) {
  const std::string name = first_with(features, names, &Features::has_number);
  return name.empty() ? 0 : features.integer(name);
}

// The shape that a record gives its raw pixels. If it gives none, they are a grey or a colour square.
Images stated_shape(const Features& features, int64_t values) {
  Images shape{1, dimension(features, {"height", "image/height", "rows"}),
               dimension(features, {"width", "image/width", "cols"}),
               dimension(features, {"depth", "channels", "image/channels"})};
  const auto side_with = [&](int64_t channels) { return std::llround(std::sqrt(values / channels)); };
  if (shape.h == 0 && shape.w == 0) {
    if (shape.c == 0) shape.c = side_with(1) * side_with(1) == values ? 1 : 3;
    if (shape.c > 0) shape.h = shape.w = side_with(shape.c);
  }
  if (shape.c == 0 && shape.h > 0 && shape.w > 0) shape.c = std::max<int64_t>(values / shape.h / shape.w, 1);
  return shape;
}

bool within_limits(const Images& shape) {
  return std::min({shape.h, shape.w, shape.c}) > 0 && std::max(shape.h, shape.w) <= kMaxImageSide &&
         shape.c <= kMaxImageChannels;
}

bool fill_their_shape(const Features& features, int64_t values) {
  const Images shape = stated_shape(features, values);
  return within_limits(shape) && shape.pixels() * shape.c == values;
}

Images raw_shape(const Features& features, const ExampleLayout& layout) {
  const int64_t listed = features.count_of_numbers(layout.image);
  const int64_t each = listed > 0 ? 1 : layout.element.bytes;
  const int64_t length = listed > 0 ? listed : std::ssize(features.text(layout.image));
  const Images shape = stated_shape(features, length / each);
  if (!within_limits(shape)) {
    throw bad_input("its shape {}x{}x{} is outside the limits of 1 to {} pixels a side and 1 to {} channels", shape.h,
                    shape.w, shape.c, kMaxImageSide, kMaxImageChannels);
  }
  if (shape.pixels() * shape.c * each != length) {
    throw bad_input("feature \"{}\" has {} {}, but an image of {}x{}x{} has {}", layout.image, length,
                    listed > 0 ? "numbers" : "bytes", shape.h, shape.w, shape.c, shape.pixels() * shape.c * each);
  }
  return shape;
}

// TensorFlow's own tutorial keeps JPEG files in "image_raw", so the name decides only where the bytes cannot.
bool holds_raw_pixels(const Features& features, const std::string& name) {
  if (features.count_of_numbers(name) > 0) return true;
  const std::string& bytes = features.text(name);
  const bool fills_shape = fill_their_shape(features, std::ssize(bytes));
  const bool starts_as_file = loader_for(bytes) != nullptr;
  return fills_shape == starts_as_file ? name == "image_raw" : fills_shape;
}

// Bytes that are taken for wider numbers come out tiny or huge.
bool are_like_pixels(std::string_view bytes, const Element& element) {
  constexpr double kFaintest = 1e-6;
  int64_t lit = 0;
  int64_t likely = 0;
  for (size_t at = 0; at < bytes.size(); at += element.bytes) {
    const double size = std::abs(element.number(&bytes[at]));
    lit += size != 0 ? 1 : 0;
    likely += kFaintest <= size && size <= (element.kind == 'f' ? UINT16_MAX : UINT8_MAX) ? 1 : 0;
  }
  return 10 * likely >= 9 * lit;
}

}  // namespace

ExampleLayout layout_of(std::string_view record, const DataOptions& options) {
  const Features features(record);
  ExampleLayout layout{.image = options.image_feature, .all_features = features.listed()};
  if (layout.image.empty()) layout.image = first_with(features, kImageFeatures, &Features::has_image);
  if (layout.image.empty())
    throw bad_input("found no image among its features ({}); name it with --image-feature", layout.all_features);
  layout.raw = holds_raw_pixels(features, layout.image);
  if (options.purpose == Purpose::prediction) return layout;

  // The usual text features name the usual numbers, and maybe not those of another feature.
  const Names asked{options.label_feature};
  const bool usual = options.label_feature.empty();
  layout.number = first_with(features, usual ? kNumberFeatures : asked, &Features::has_number);
  const bool usual_names = usual || std::ranges::count(kNumberFeatures, layout.number) > 0;
  layout.name = first_with(features, usual_names ? kNameFeatures : asked, &Features::has_text);
  return layout;
}

bool keep_likely_elements(std::string_view record, const ExampleLayout& layout, std::vector<Element>& elements) {
  const Features features(record);
  const std::string bytes = features.has_bytes(layout.image) ? features.text(layout.image) : "";
  std::erase_if(elements, [&](const Element& element) {
    return bytes.size() % element.bytes != 0 || !fill_their_shape(features, std::ssize(bytes) / element.bytes) ||
           !are_like_pixels(bytes, element);
  });
  return !fill_their_shape(features, std::ssize(bytes)) || bytes.find_first_not_of('\0') != std::string::npos;
}

ExampleLabel label_in(std::string_view record, const ExampleLayout& layout, bool check_pixels) {
  const Features features(record);
  ExampleLabel label;
  if (!layout.raw || !features.has_image(layout.image)) features.text(layout.image);  // Throws if there is none.
  if (layout.raw && check_pixels) {
    const Images shape = raw_shape(features, layout);
    if (features.has_bytes(layout.image) && layout.element.is_byte()) label.bytes_shape = shape_of(shape);
  }
  if (!layout.number.empty()) {
    const int64_t number = features.integer(layout.number);
    if (number < 0) throw bad_input("label {} is negative", number);
    if (number > std::numeric_limits<int32_t>::max()) throw bad_input("label {} is out of range", number);
    label.number = static_cast<int32_t>(number);
  }
  if (!layout.name.empty() && (!label.number || features.has_text(layout.name)))
    label.name = features.text(layout.name);
  if (label.name && std::ranges::any_of(*label.name, [](uint8_t c) { return c < ' ' && std::isspace(c) == 0; }))
    throw bad_input("feature \"{}\" is raw bytes, not the name of a class; write it as an Int64List", layout.name);
  return label;
}

Raster raw_image_in(std::string_view record, const ExampleLayout& layout) {
  const Features features(record);
  const Images shape = raw_shape(features, layout);
  Raster raster{{{shape.h, shape.w}, shape.c}, Raster::Depth::numbers};
  const Feature& feature = features[layout.image];
  raster.values.assign(feature.float_list().value().begin(), feature.float_list().value().end());
  for (const int64_t value : feature.int64_list().value()) raster.values.push_back(static_cast<float>(value));
  if (!raster.values.empty()) return raster;

  const std::string& bytes = features.text(layout.image);
  if (layout.element.is_byte()) return {{raster.image.size, shape.c, {bytes.begin(), bytes.end()}}};
  for (size_t at = 0; at < bytes.size(); at += layout.element.bytes)
    raster.values.push_back(static_cast<float>(layout.element.number(&bytes[at])));
  return raster;
}

std::string image_file_in(std::string_view record, const ExampleLayout& layout) {
  return Features(record).text(layout.image);
}

}  // namespace ringlet
