#include "io/data/example.h"

#include <fmt/ranges.h>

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

  bool has_text(const std::string& name) const { return (*this)[name].bytes_list().value_size() > 0; }
  bool has_number(const std::string& name) const {
    return (*this)[name].int64_list().value_size() + (*this)[name].float_list().value_size() > 0;
  }

  const std::string& text(const std::string& name) const {
    const auto& values = (*this)[name].bytes_list().value();
    require_one(name, values.size(), "string of bytes");
    return values[0];
  }

  int64_t integer(const std::string& name) const {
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
  void require_one(const std::string& name, int count, std::string_view kind) const {
    if (count == 1) return;
    if (!has_text(name) && !has_number(name)) throw bad_input("has no feature \"{}\"; it has {}", name, listed());
    throw bad_input("feature \"{}\" must be one {}, but it holds {}", name, kind,
                    count > 1 ? std::to_string(count) : "another type");
  }

  proto::Example example_;
};

// 0 if the record does not say.
int64_t dimension(const Features& features, const Names& names) {
  for (const std::string& name : names) {
    if (features.has_number(name)) return features.integer(name);
  }
  return 0;
}

// The shape that a record gives its raw pixels. If it gives none, they are a grey or a colour square.
Images stated_shape(const Features& features, int64_t bytes) {
  Images shape{1, dimension(features, {"height", "image/height", "rows"}),
               dimension(features, {"width", "image/width", "cols"}),
               dimension(features, {"depth", "channels", "image/channels"})};
  const auto side_with = [&](int64_t channels) { return std::llround(std::sqrt(bytes / channels)); };
  if (shape.h == 0 && shape.w == 0) {
    if (shape.c == 0) shape.c = side_with(1) * side_with(1) == bytes ? 1 : 3;
    if (shape.c > 0) shape.h = shape.w = side_with(shape.c);
  }
  if (shape.c == 0 && shape.h > 0 && shape.w > 0) shape.c = std::max<int64_t>(bytes / shape.h / shape.w, 1);
  return shape;
}

bool within_limits(const Images& shape) {
  return std::min({shape.h, shape.w, shape.c}) > 0 && std::max(shape.h, shape.w) <= kMaxImageSide &&
         shape.c <= kMaxImageChannels;
}

Images raw_shape(const Features& features, const std::string& name) {
  const int64_t bytes = std::ssize(features.text(name));
  const Images shape = stated_shape(features, bytes);
  if (!within_limits(shape)) {
    throw bad_input("its shape {}x{}x{} is outside the limits of 1 to {} pixels a side and 1 to {} channels", shape.h,
                    shape.w, shape.c, kMaxImageSide, kMaxImageChannels);
  }
  if (shape.pixels() * shape.c != bytes) {
    throw bad_input("feature \"{}\" has {} bytes, but an image of {}x{}x{} has {}", name, bytes, shape.h, shape.w,
                    shape.c, shape.pixels() * shape.c);
  }
  return shape;
}

// TensorFlow's own tutorial keeps JPEG files in "image_raw", so the name decides only where the bytes cannot.
bool holds_raw_pixels(const Features& features, const std::string& name) {
  const std::string& bytes = features.text(name);
  const Images shape = stated_shape(features, std::ssize(bytes));
  const bool fills_shape = within_limits(shape) && shape.pixels() * shape.c == std::ssize(bytes);
  const bool starts_as_file = loader_for(bytes) != nullptr;
  return fills_shape == starts_as_file ? name == "image_raw" : fills_shape;
}

std::string first_with(const Features& features, const Names& names, bool (Features::*has)(const std::string&) const) {
  for (const std::string& name : names) {
    if ((features.*has)(name)) return name;
  }
  return "";
}

}  // namespace

ExampleLayout layout_of(std::string_view record, const DataOptions& options) {
  const Features features(record);
  ExampleLayout layout{.image = options.image_feature, .all_features = features.listed()};
  if (layout.image.empty()) layout.image = first_with(features, kImageFeatures, &Features::has_text);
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

ExampleLabel label_in(std::string_view record, const ExampleLayout& layout, bool check_pixels) {
  const Features features(record);
  features.text(layout.image);  // Throws if there is none.
  if (layout.raw && check_pixels) raw_shape(features, layout.image);

  ExampleLabel label;
  if (!layout.number.empty()) {
    const int64_t number = features.integer(layout.number);
    if (number < 0) throw bad_input("label {} is negative", number);
    if (number > std::numeric_limits<int32_t>::max()) throw bad_input("label {} is out of range", number);
    label.number = static_cast<int32_t>(number);
  }
  if (!layout.name.empty() && (!label.number || features.has_text(layout.name)))
    label.name = features.text(layout.name);
  return label;
}

Image raw_image_in(std::string_view record, const ExampleLayout& layout) {
  const Features features(record);
  const Images shape = raw_shape(features, layout.image);
  const std::string& bytes = features.text(layout.image);
  return {{shape.h, shape.w}, shape.c, {bytes.begin(), bytes.end()}};
}

std::string image_file_in(std::string_view record, const ExampleLayout& layout) {
  return Features(record).text(layout.image);
}

}  // namespace ringlet
