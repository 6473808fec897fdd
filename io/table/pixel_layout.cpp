#include "io/table/pixel_layout.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "io/limits.h"
#include "io/table/cells.h"
#include "io/table/header.h"

namespace ringlet {
namespace {

constexpr int64_t kColours = 3;
constexpr auto kLabelNames =
    std::to_array<std::string_view>({"label", "labels", "class", "digit", "target", "category", "y"});
constexpr auto kIdNames = std::to_array<std::string_view>({"id", "imageid", "index", "row"});

bool is_digit(char c) { return '0' <= c && c <= '9'; }

std::string letters_of(std::string name) {
  std::erase_if(name, is_digit);
  return name;
}

// "3x12" gives 3 and 12.
std::vector<double> numbers_in(std::string_view name) {
  std::vector<double> numbers;
  for (size_t i = 0; i < name.size(); ++i) {
    if (!is_digit(name[i])) continue;
    if (i == 0 || !is_digit(name[i - 1])) numbers.push_back(0);
    numbers.back() = 10 * numbers.back() + (name[i] - '0');
  }
  return numbers;
}

// pandas numbers the columns that have no names: 0,1,2,...
bool counts_up(std::span<const std::string_view> cells) {
  const int64_t first = cells[0] == "1" ? 1 : 0;
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    if (cells[i] != std::to_string(first + i)) return false;
  }
  return true;
}

// A stray word in a first row of pixels does not make it a header.
bool is_header(std::span<const std::string_view> cells) {
  const auto is_number = [](std::string_view cell) { return parse_any_number(cell).has_value(); };
  std::vector<std::string_view> numbers;
  std::ranges::copy_if(cells, std::back_inserter(numbers), is_number);
  return 2 * numbers.size() <= cells.size() || counts_up(numbers);
}

struct ImageShape {
  Extent size;
  int64_t channels = 1;

  int64_t values() const { return size.h * size.w * channels; }
};

// The model's, or that of a last column named like "28x28", or a grey square, or a colour one.
std::optional<ImageShape> shape_of(int64_t values, const std::string& last_name, const DataOptions& options) {
  if (const ModelDescription* model = options.model) {
    const ImageShape trained{model->source_size, model->problem.channels};
    if (values == trained.values()) return trained;
  }
  if (const size_t x = last_name.find('x'); x != std::string::npos) {
    const double rows = parse_number(last_name.substr(0, x)).value_or(0);
    const double columns = parse_number(last_name.substr(x + 1)).value_or(0);
    if (rows >= 1 && columns >= 1 && rows <= kMaxImageSide && columns <= kMaxImageSide) {
      const Extent size{static_cast<int64_t>(rows), static_cast<int64_t>(columns)};
      if (size.h * size.w == values) return ImageShape{size};
    }
  }
  for (const int64_t channels : {int64_t{1}, kColours}) {
    const int64_t side = std::llround(std::sqrt(static_cast<double>(values) / static_cast<double>(channels)));
    if (side > 1 && side * side * channels == values) return ImageShape{{side, side}, channels};
  }
  return std::nullopt;
}

// With no name to go by, the label is at one end of the row and a corner of the image at the other. A corner is either
// nearly always 0 or at times bright, and labels are neither.
bool label_is_last(const std::filesystem::path& path, const PixelLayout& layout) {
  constexpr double kBright = 100;
  struct End {
    int64_t zeros = 0;
    double most = 0;
  };
  std::array<End, 2> ends;
  int64_t rows = 0;
  CsvReader reader(path);
  for (bool more = !layout.has_header || reader.next(); more; more = reader.next(), ++rows) {
    for (const auto& [end, column] : {std::pair{&ends[0], layout.pixels.front()}, {&ends[1], layout.pixels.back()}}) {
      const double value = parse_any_number(reader.cells()[column]).value_or(0);
      end->zeros += value == 0 ? 1 : 0;
      end->most = std::max(end->most, value);
    }
  }
  const auto could_be_labels = [&](const End& end) { return 10 * end.zeros < 9 * rows && end.most < kBright; };
  return !could_be_labels(ends[0]) && could_be_labels(ends[1]);
}

std::optional<int64_t> named_label(const Header& header, const DataOptions& options) {
  if (!options.label_feature.empty()) return header.find(options.label_feature);
  for (const std::string_view name : kLabelNames) {
    if (const std::optional<int64_t> place = header.find(name)) return place;
  }
  return std::nullopt;
}

// Names that differ only in their numbers give the order, which sorting the columns by name would have spoilt.
void order_by_number(const Header& header, std::vector<int64_t>& pixels) {
  const std::string letters = letters_of(header.names()[pixels[0]]);
  std::vector<std::pair<std::vector<double>, int64_t>> numbered;
  for (const int64_t place : pixels) {
    if (letters_of(header.names()[place]) != letters) return;
    numbered.emplace_back(numbers_in(header.names()[place]), place);
  }
  std::ranges::sort(numbered);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = numbered[i].second;
}

// A pixel's name has a number in it. One column that has none is the label, whatever it is called.
void read_header(const Header& header, const DataOptions& options, PixelLayout& layout) {
  layout.label = named_label(header, options);
  for (int64_t place = 0; place < std::ssize(header.names()); ++place) {
    const std::string& name = header.names()[place];
    layout.names.push_back(in_quotes(name));
    if (place == layout.label || is_unnamed(name) || std::ranges::count(kIdNames, name_key(name)) > 0) continue;
    if (std::ranges::any_of(name, is_digit)) {
      layout.pixels.push_back(place);
    } else if (!layout.label && options.label_feature.empty()) {
      layout.label = place;
    } else {
      layout.notes.push_back(fmt::format("column {} is no pixel, and is left out", in_quotes(name)));
    }
  }
  if (layout.notes.size() >= layout.pixels.size())
    throw header.error(fmt::format("its columns are not pixels{}: {}", kIfItIsATable, in_quotes(header.names())));
  order_by_number(header, layout.pixels);
}

// Names such as r0,r1,...,g0,... give a plane of each colour. Otherwise a pixel's three colours are together.
void order_colours(const Header& header, PixelLayout& layout) {
  const std::vector<int64_t> columns = layout.pixels;
  const size_t plane = columns.size() / kColours;
  const auto letters = [&](size_t i) { return letters_of(header.names()[columns[i]]); };
  const bool planar = layout.has_header && letters(0) == letters(1) && letters(0) != letters(plane);
  layout.notes.emplace_back(planar ? "a row is read as a plane each of red, green and blue"
                                   : "a row is read as red, green and blue for one pixel after another");
  if (!planar) return;
  for (size_t i = 0; i < columns.size(); ++i) layout.pixels[i] = columns[i % kColours * plane + i / kColours];
}

}  // namespace

PixelLayout find_pixel_layout(const std::filesystem::path& path, const DataOptions& options,
                              std::optional<bool>& label_last) {
  const CsvReader reader(path);
  const Header header(reader);
  PixelLayout layout{.has_header = is_header(reader.cells())};
  if (layout.has_header) {
    read_header(header, options, layout);
  } else {
    layout.pixels.resize(reader.columns());
    std::iota(layout.pixels.begin(), layout.pixels.end(), 0);
    for (const int64_t column : layout.pixels) layout.names.push_back(std::to_string(column + 1));
  }

  const int64_t values = std::ssize(layout.pixels);
  std::optional<ImageShape> shape = shape_of(values, header.names()[layout.pixels.back()], options);
  if (!shape && !layout.label && (options.label_feature.empty() || !layout.has_header))
    shape = shape_of(values - 1, "", options);
  if (!shape)
    throw header.error(
        fmt::format("{} columns of pixels make no square image, grey or colour{}", values, kIfItIsATable));
  if (shape->values() < values) {
    if (!label_last) label_last = label_is_last(path, layout);
    const auto label = *label_last ? layout.pixels.end() - 1 : layout.pixels.begin();
    layout.label = *label;
    layout.pixels.erase(label);
  }
  layout.size = shape->size;
  layout.channels = shape->channels;
  if (layout.channels == kColours) order_colours(header, layout);
  return layout;
}

}  // namespace ringlet
