// The image and the label in a tf.train.Example, the payload of a TFRecord. Errors say what is wrong but not where.
#pragma once

#include <optional>
#include <string>

#include "io/data/options.h"
#include "io/formats/array.h"
#include "io/image/image.h"

namespace ringlet {

// Which features hold what. A name is empty if there is no such feature.
struct ExampleLayout {
  std::string image;
  bool raw = false;    // Pixels, rather than an image file.
  Element element;     // Of raw pixels in a string of bytes.
  std::string number;  // The label as a number, and as a class's name.
  std::string name;
  std::string all_features;  // For messages.

  bool labelled() const { return !number.empty() || !name.empty(); }
};

struct ExampleLabel {
  std::optional<int32_t> number;
  std::optional<std::string> name;
  Shape bytes_shape;  // Of raw pixels that are bytes, if they were checked.
};

// Works out the layout of a file from one of its records.
ExampleLayout layout_of(std::string_view record, const DataOptions& options);

// Nothing says what type raw pixels have, if they are some array's tobytes(). Of `elements`, this keeps the types that
// fit the record's shape and in which its bytes are like pixels. Returns false if it could as well be black bytes.
bool keep_likely_elements(std::string_view record, const ExampleLayout& layout, std::vector<Element>& elements);

// Also checks that the record has an image, and if `check_pixels`, that raw pixels fill their shape.
ExampleLabel label_in(std::string_view record, const ExampleLayout& layout, bool check_pixels);

Raster raw_image_in(std::string_view record, const ExampleLayout& layout);
std::string image_file_in(std::string_view record, const ExampleLayout& layout);

}  // namespace ringlet
