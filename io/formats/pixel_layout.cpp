#include "io/formats/pixel_layout.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "io/cells.h"
#include "io/data/splits.h"
#include "io/limits.h"
#include "io/table/header.h"

namespace ringlet {
namespace {

constexpr int64_t kColours = 3;
constexpr auto kIdNames = std::to_array<std::string_view>({"id", "imageid", "index", "row"});

std::string letters_of(std::string name) {
  std::erase_if(name, absl::ascii_isdigit);
  return name;
}

// "3x12" gives 3 and 12.
std::vector<double> numbers_in(std::string_view name) {
  std::vector<double> numbers;
  for (size_t i = 0; i < name.size(); ++i) {
    if (!absl::ascii_isdigit(name[i])) continue;
    if (i == 0 || !absl::ascii_isdigit(name[i - 1])) numbers.push_back(0);
    numbers.back() = 10 * numbers.back() + (name[i] - '0');
  }
  return numbers;
}

// A stray word in a first row of pixels does not make it a header.
bool is_header(const Header& row) {
  const auto is_number = [](const std::string& cell) { return parse_any_number(cell).has_value(); };
  return 2 * std::ranges::count_if(row.names(), is_number) <= std::ssize(row.names()) || row.counts_up();
}

std::vector<std::string_view> split_at_spaces(std::string_view cell) {
  std::vector<std::string_view> words;
  for (; !cell.empty(); cell = trimmed(cell.substr(words.back().size())))
    words.push_back(cell.substr(0, cell.find(' ')));
  return words;
}

// As in FER2013: the column whose first cell is a list of numbers.
std::optional<int64_t> column_of_all_pixels(std::span<const std::string_view> cells) {
  constexpr size_t kFewestPixels = 4;
  for (int64_t place = 0; place < std::ssize(cells); ++place) {
    const std::vector<std::string_view> words = split_at_spaces(cells[place]);
    if (words.size() >= kFewestPixels && parse_number(words.front()) && parse_number(words.back())) return place;
  }
  return std::nullopt;
}

// The model's, or that of a last column named like "28x28", or a grey square, or a colour one.
std::optional<Images> shape_of(int64_t values, const std::string& last_name, const DataOptions& options) {
  if (const ModelDescription* model = options.model) {
    const Images trained{1, model->source_size.h, model->source_size.w, model->problem.channels};
    if (values == trained.pixels() * trained.c) return trained;
  }
  if (const size_t x = last_name.find('x'); x != std::string::npos) {
    const double rows = parse_number(last_name.substr(0, x)).value_or(0);
    const double columns = parse_number(last_name.substr(x + 1)).value_or(0);
    if (rows >= 1 && columns >= 1 && rows <= kMaxImageSide && columns <= kMaxImageSide) {
      const Images named{1, static_cast<int64_t>(rows), static_cast<int64_t>(columns), 1};
      if (named.pixels() == values) return named;
    }
  }
  for (const int64_t channels : {int64_t{1}, kColours}) {
    const int64_t side = std::llround(std::sqrt(static_cast<double>(values) / static_cast<double>(channels)));
    if (side > 1 && side * side * channels == values) return Images{1, side, side, channels};
  }
  return std::nullopt;
}

// With no name to go by, the label is at one end of the row and a corner of the image at the other. A corner is nearly
// always 0, or at times bright or a fraction, and labels are none of these.
bool label_is_last(const CsvText& file, const PixelLayout& layout, const std::string& asked) {
  constexpr double kBright = 100;
  const std::array columns{layout.pixels.front(), layout.pixels.back()};
  if (asked == std::to_string(columns[0] + 1) || asked == std::to_string(columns[1] + 1))
    return std::stoll(asked) > columns[0] + 1;
  std::array<PixelRange, 2> ranges;
  std::array<int64_t, 2> zeros{};
  int64_t rows = 0;
  CsvReader reader(file);
  for (bool more = !layout.has_header || reader.next(); more; more = reader.next(), ++rows) {
    for (size_t end = 0; end < columns.size(); ++end) {
      const double value = parse_any_number(reader.cells()[columns[end]]).value_or(0);
      zeros[end] += value == 0 ? 1 : 0;
      ranges[end].add(value);
    }
  }
  const auto varies = [&](size_t end) { return ranges[end].whole && 10 * zeros[end] < 9 * rows; };
  const auto is_dark = [&](size_t end) { return ranges[end].whole && ranges[end].most < kBright; };
  if (asked.empty() && !varies(1)) return false;
  if (asked.empty() && !is_dark(1) && is_dark(0) && varies(0)) return false;
  if (asked.empty() && is_dark(1) && !(is_dark(0) && varies(0))) return true;
  throw bad_input(
      "{}: no header names the label, which could be the first column or the last; give --label-feature {} or {}",
      file.name, columns[0] + 1, columns[1] + 1);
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
void read_header(const Header& header, std::optional<int64_t> all_pixels, const DataOptions& options,
                 PixelLayout& layout) {
  layout.label = header.find_labels(options.label_feature);
  for (int64_t place = 0; place < std::ssize(header.names()); ++place) {
    const std::string& name = header.names()[place];
    layout.names.push_back(in_quotes(name));
    if (place == layout.label || is_unnamed(name)) continue;
    if (std::ranges::count(kIdNames, name_key(name)) > 0) {
      if (!layout.id || name_key(name).ends_with("id")) std::tie(layout.id, layout.id_name) = std::tie(place, name);
    } else if (names_a_split_column(name)) {
      layout.split = place;
    } else if (all_pixels ? place == all_pixels : std::ranges::any_of(name, absl::ascii_isdigit)) {
      layout.pixels.push_back(place);
    } else if (!layout.label && options.label_feature.empty()) {
      layout.label = place;
    } else {
      layout.notes.push_back(fmt::format("column {} is no pixel, and is left out", in_quotes(name)));
    }
  }
  if (layout.pixels.empty() || (!all_pixels && layout.notes.size() >= layout.pixels.size()))
    throw header.error(fmt::format("its columns are not pixels{}: {}", kIfItIsATable, in_quotes(header.names())));
  order_by_number(header, layout.pixels);
}

// Names such as r0,r1,...,g0,... give a plane of each colour.
bool names_show_planes(const Header& header, const PixelLayout& layout) {
  const size_t plane = layout.pixels.size() / kColours;
  const auto letters = [&](size_t i) { return letters_of(header.names()[layout.pixels[i]]); };
  return layout.has_header && plane > 0 && letters(0) == letters(1) && letters(0) != letters(plane);
}

}  // namespace

std::vector<std::string_view> PixelLayout::pixels_in(const CsvReader& reader) const {
  std::vector<std::string_view> cells(pixels.size());
  std::ranges::transform(pixels, cells.begin(), [&](int64_t column) { return reader.cells()[column]; });
  if (std::ssize(cells) < size.area() * channels) cells = split_at_spaces(cells.front());
  if (std::ssize(cells) != size.area() * channels)
    throw reader.error(
        fmt::format("column {}: expected {} pixels, found {}", name_of_pixel(0), size.area() * channels, cells.size()));
  return cells;
}

PixelLayout find_pixel_layout(const CsvText& file, const DataOptions& options, std::optional<bool>& label_last) {
  CsvReader reader(file);
  const Header header(reader);
  PixelLayout layout{.has_header = is_header(header)};
  const std::optional<int64_t> all_pixels =
      layout.has_header && reader.next() ? column_of_all_pixels(reader.cells()) : std::nullopt;
  if (layout.has_header) {
    read_header(header, all_pixels, options, layout);
  } else {
    layout.pixels.resize(reader.columns());
    std::iota(layout.pixels.begin(), layout.pixels.end(), 0);
    for (const int64_t column : layout.pixels) layout.names.push_back(std::to_string(column + 1));
  }

  const int64_t values =
      all_pixels ? std::ssize(split_at_spaces(reader.cells()[*all_pixels])) : std::ssize(layout.pixels);
  std::optional<Images> shape = shape_of(values, header.names()[layout.pixels.back()], options);
  if (!shape && !layout.label && !all_pixels && (options.label_feature.empty() || parse_number(options.label_feature)))
    shape = shape_of(values - 1, "", options);
  if (!shape)
    throw header.error(fmt::format("{} {} make no square image, grey or colour{}", values,
                                   all_pixels ? "pixels" : "columns of pixels", kIfItIsATable));
  if (shape->pixels() * shape->c < values) {
    if (!label_last) label_last = label_is_last(file, layout, options.label_feature);
    const auto label = *label_last ? layout.pixels.end() - 1 : layout.pixels.begin();
    layout.label = *label;
    layout.pixels.erase(label);
  }
  layout.size = {shape->h, shape->w};
  layout.channels = shape->c;
  layout.planar = layout.channels == kColours && names_show_planes(header, layout);
  return layout;
}

}  // namespace ringlet
