// CSV files, as images or as a table.
#include <charconv>
#include <utility>

#include "io/cells.h"
#include "io/formats/format.h"
#include "io/formats/pixel_layout.h"
#include "io/image/image.h"
#include "io/table/header.h"
#include "io/table/stored_rows.h"
#include "io/table/table_set.h"

namespace ringlet {
namespace {

// Nearly every cell is plain digits, but "12.0" and "1.2e+01" will do. Negative if it is no number.
double number_in(std::string_view cell) {
  int32_t plain = 0;
  const auto [stop, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), plain);
  return problem == std::errc() && stop == cell.data() + cell.size() ? plain : parse_any_number(cell).value_or(-1);
}

class PixelRows : public Dataset {
 public:
  void add(const CsvReader& reader, std::span<const uint8_t> pixels, int32_t label, std::optional<int64_t> id) {
    labels_.push_back(label);
    rows_.append(reader, pixels, id);
  }

  int64_t size() const override { return rows_.size(); }
  int32_t label(int64_t row) const override { return labels_[row]; }
  void read(int64_t row, std::span<uint8_t> pixels) const override { rows_.read(row, pixels); }
  bool in_memory() const override { return rows_.in_memory(); }
  std::string where(int64_t row) const override { return rows_.where(row); }
  std::string id(int64_t row) const override { return rows_.id(row); }

 private:
  StoredRows<uint8_t> rows_;
  std::vector<int32_t> labels_;
};

// Tells planes of red, green and blue from pixels of all three. A pixel is like the one below it, which is one width
// further on in a plane, and three otherwise.
struct PlaneEvidence {
  int64_t if_planes = 0;
  int64_t if_pixels = 0;

  void add(std::span<const uint8_t> values, int64_t width) {
    constexpr int64_t kNarrowest = 8;  // In less, a third of a row away is near too.
    for (int64_t i = 0; width >= kNarrowest && i + 3 * width < std::ssize(values); ++i) {
      if_planes += std::abs(values[i] - values[i + width]);
      if_pixels += std::abs(values[i] - values[i + 3 * width]);
    }
  }
  bool shows_planes() const { return 5 * if_planes < 4 * if_pixels; }
};

using RowsBySplit = std::map<Split*, std::shared_ptr<PixelRows>>;

struct PixelFile {
  CsvFile file;
  PixelLayout layout;
  double white = UINT8_MAX;

  int32_t label_in(const CsvReader& reader) const {
    if (!layout.label || file.split == &Data::unlabelled) return kNoLabel;
    const std::string_view cell = reader.cells()[*layout.label];
    const double label = number_in(cell);
    if (0 <= label && label < kMaxClasses && label == std::floor(label)) return static_cast<int32_t>(label);
    throw reader.error(fmt::format("column {}: a label must be a whole number from 0 to {}, not {}",
                                   layout.names[*layout.label], kMaxClasses - 1, in_quotes(cell)));
  }

  Split Data::* split_in(const CsvReader& reader) const {
    if (!layout.split || file.split == &Data::unlabelled) return file.split;
    const std::string_view cell = reader.cells()[*layout.split];
    if (const std::optional<Part> part = part_in_cell(cell)) return split_for(*part);
    throw reader.error(
        fmt::format("column {}: {} is not the name of a split", layout.names[*layout.split], in_quotes(cell)));
  }

  // Adds its rows. Only all of them show which value is white and how colours are ordered; if it is not as was
  // assumed, this corrects the assumption and returns false.
  bool read(Data& data, RowsBySplit& rows) {
    CsvReader reader(file.text);
    const Header header(reader);
    if (layout.has_header && !header.next_row(reader)) throw header.error("there are no rows below the header");
    PixelRange range;
    PlaneEvidence evidence;
    std::string brightest = reader.name();
    std::vector<uint8_t> pixels(layout.size.area() * layout.channels);
    do {
      const std::vector<std::string_view> cells = layout.pixels_in(reader);
      for (size_t i = 0; i < pixels.size(); ++i) {
        const double value = number_in(cells[i]);
        if (value < 0) {
          throw reader.error(fmt::format("column {}: a pixel must be a number, 0 or more, not {}{}",
                                         layout.name_of_pixel(i), in_quotes(cells[i]),
                                         rows.empty() ? kIfItIsATable : ""));
        }
        if (value > range.most)
          brightest = fmt::format("{}:{}: column {}", reader.name(), reader.line(), layout.name_of_pixel(i));
        range.add(value);
        pixels[i] = to_byte(value, white);
      }
      if (layout.channels == 3) evidence.add(pixels, layout.size.w);
      if (layout.planar) interleave(pixels, layout.channels);
      const int32_t label = label_in(reader);
      std::shared_ptr<PixelRows>& to = rows[&(data.*split_in(reader))];
      if (!to) to = std::make_shared<PixelRows>();
      to->add(reader, pixels, label, file.split == &Data::unlabelled ? layout.id : std::nullopt);
    } while (header.next_row(reader));
    const std::pair assumed(white, layout.planar);
    if (range.most > 0) white = range.white(data.pixels, brightest);
    if (white == assumed.first && evidence.shows_planes()) layout.planar = true;
    return std::pair(white, layout.planar) == assumed;
  }
};

// An image on each row, as Kaggle has them. Files without labels become `unlabelled`, whatever their split.
Data load_pixel_csv(Listing& listing, const DataOptions& options, Labels& /*labels*/) {
  const SplitFiles files = split_files(listing, options.purpose);
  Data data{.format = "pixel CSV", .location = files.location, .pixels = options.pixel_rules()};
  std::vector<PixelFile> found;
  std::optional<bool> label_last;
  for (CsvFile& file : csv_files(files)) {
    if (options.purpose == Purpose::prediction) file.split = &Data::unlabelled;
    const PixelLayout layout = find_pixel_layout(file.text, options, label_last);
    if (data.channels == 0) data.notes = layout.notes;
    data.require_shape(layout.size, layout.channels, file.text.name);
    // The first file that has labels or ids gives their column.
    if (layout.label && data.label_field.empty()) data.label_field = "column " + layout.names[*layout.label];
    if (layout.id && data.id_column.empty()) data.id_column = layout.id_name;
    if (!layout.label && options.purpose == Purpose::training && file.split == &Data::train)
      throw bad_input("{}: has no label column, so it is only for `ringlet predict`", file.text.name);
    if (!layout.label) set_aside(file, data);
    found.push_back({file, layout, data.pixels.pixel_max.value_or(UINT8_MAX)});
  }

  RowsBySplit rows;
  for (bool settled = false; !std::exchange(settled, true);) {  // Nearly always once.
    rows.clear();
    for (PixelFile& file : found) settled &= file.read(data, rows);
  }
  if (data.channels == 3) {
    data.notes.emplace_back(found[0].layout.planar
                                ? "a row is read as a plane each of red, green and blue"
                                : "a row is read as red, green and blue for one pixel after another");
  }
  for (const auto& [split, dataset] : rows) *split = Split(dataset);
  return data;
}

Data load_csv_table(Listing& listing, const DataOptions& options) {
  const SplitFiles files = split_files(listing, options.purpose);
  return load_table(csv_files(files), files.location, options);
}

}  // namespace

const Format kCsvFormat{.name = "CSV",
                        .has_name = [](const std::filesystem::path& file) { return is_called(file, "*.[ct]sv?(.gz)"); },
                        .load_images = load_pixel_csv,
                        .load_table = load_csv_table};

}  // namespace ringlet
