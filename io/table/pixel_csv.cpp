#include "io/table/pixel_csv.h"

#include <charconv>

#include "io/data/classes.h"
#include "io/table/cells.h"
#include "io/table/csv_files.h"
#include "io/table/pixel_layout.h"
#include "io/table/stored_rows.h"

namespace ringlet {
namespace {

constexpr int32_t kBrightest = 255;

// From 0 to `most`. Nearly every cell is plain digits, but "12.0" and "1.2e+01" will do.
std::optional<int32_t> whole_number(std::string_view cell, int32_t most) {
  int32_t plain = 0;
  const auto [stop, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), plain);
  if (problem == std::errc() && stop == cell.data() + cell.size() && 0 <= plain && plain <= most) return plain;
  const double number = parse_any_number(cell).value_or(-1);
  if (number < 0 || number > most || number != std::floor(number)) return std::nullopt;
  return static_cast<int32_t>(number);
}

class PixelRows : public Dataset {
 public:
  void add_file(const std::filesystem::path& path, const PixelLayout& layout, bool with_labels) {
    CsvReader reader(path);
    if (layout.has_header && !reader.next()) throw bad_input("{}: there are no rows below the header", reader.name());
    const auto number_in = [&](int64_t column, std::string_view what, int32_t most) {
      const std::string_view cell = reader.cells()[column];
      if (const std::optional<int32_t> number = whole_number(cell, most)) return *number;
      throw reader.error(fmt::format("column {}: {} must be a whole number from 0 to {}, not {}{}",
                                     layout.names[column], what, most, in_quotes(cell),
                                     size() == 0 ? kIfItIsATable : ""));
    };

    std::vector<uint8_t> pixels(layout.pixels.size());
    do {
      for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = number_in(layout.pixels[i], "a pixel", kBrightest);
      labels_.push_back(with_labels && layout.label ? number_in(*layout.label, "a label", kMaxClasses - 1) : kNoLabel);
      rows_.append(reader, pixels);
    } while (reader.next());
  }

  int64_t size() const override { return rows_.size(); }
  int32_t label(int64_t row) const override { return labels_[row]; }
  void read(int64_t row, std::span<uint8_t> pixels) const override { rows_.read(row, pixels); }
  bool in_memory() const override { return rows_.in_memory(); }
  std::string where(int64_t row) const override { return rows_.where(row); }

 private:
  StoredRows<uint8_t> rows_;
  std::vector<int32_t> labels_;
};

// The first file gives the data set its shape, and the first that has labels their field.
void describe(const CsvFile& file, const PixelLayout& layout, Data& data) {
  const auto shape = std::tie(layout.size.h, layout.size.w, layout.channels);
  if (data.channels == 0) {
    std::tie(data.height, data.width, data.channels) = shape;
    data.notes = layout.notes;
  }
  if (std::tie(data.height, data.width, data.channels) != shape) {
    throw bad_input("{}: its images are {}x{}x{}, but those of the files before it are {}x{}x{}", file.path.string(),
                    layout.size.h, layout.size.w, layout.channels, data.height, data.width, data.channels);
  }
  if (layout.label && data.label_field.empty()) data.label_field = "column " + layout.names[*layout.label];
}

}  // namespace

Data load_pixel_csv(const SplitFiles& files, const DataOptions& options) {
  Data data{.format = "pixel CSV", .location = files.location};
  std::vector<CsvFile> found = csv_files(files, options.purpose);
  std::vector<PixelLayout> layouts;
  std::optional<bool> label_last;
  for (CsvFile& file : found) {
    const PixelLayout& layout = layouts.emplace_back(find_pixel_layout(file.path, options, label_last));
    describe(file, layout, data);
    if (!layout.label) set_aside(file, data);
  }
  if (!can_serve(found, options.purpose)) {
    if (layouts[0].label) throw bad_input("{}: has no training file", data.location);
    throw bad_input("{}: has no label column, so it is only for `ringlet predict`", found[0].path.string());
  }

  for (Split Data::* split : {&Data::train, &Data::validation, &Data::test, &Data::unlabelled}) {
    const auto rows = std::make_shared<PixelRows>();
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i].split == split) rows->add_file(found[i].path, layouts[i], split != &Data::unlabelled);
    }
    if (rows->size() > 0) data.*split = Split(rows);
  }
  return data;
}

}  // namespace ringlet
