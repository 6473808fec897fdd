// Any bytes, as a table, as pixels and as a request's body, either load or are refused with an Error.
#include <algorithm>

#include "io/formats/format.h"
#include "io/table/csv_reader.h"
#include "io/table/table_set.h"
#include "tests/fuzz/harness.h"

namespace ringlet {
namespace {

// What has loaded must be readable, and a table must give finite numbers and labels in range.
void read_all(const Data& data) {
  std::vector<float> sample(data.sample_bytes() / sizeof(float) + 1);
  for (const Split* split : {&data.train, &data.validation, &data.test, &data.unlabelled}) {
    for (const int64_t row : split->rows) {
      const Dataset& rows = *split->dataset;
      rows.read(row, {reinterpret_cast<uint8_t*>(sample.data()), static_cast<size_t>(data.sample_bytes())});
      require(!rows.where(row).empty());
      if (!data.table) continue;
      require(std::ranges::all_of(sample, [](float feature) { return std::isfinite(feature); }));
      if (split == &data.unlabelled) continue;
      require(data.classes > 0 ? 0 <= rows.label(row) && rows.label(row) < data.classes
                               : std::isfinite(rows.target(row)));
    }
  }
}

void load_as_table(const SplitFiles& files, std::string_view text) {
  DataOptions options{.table = true, .target = std::string(CsvReader(files.files[0].path).cells().back())};
  options.log_target = text.size() % 3 == 1;
  if (text.size() % 3 == 2) options.classes = 3;
  const Data data = load_table(csv_files(files), "", options);
  read_all(data);

  const ModelDescription model{.class_names = data.class_names, .table = data.table};
  for (const Purpose purpose : {Purpose::evaluation, Purpose::prediction})
    read_all(load_table(csv_files(files), "", {.purpose = purpose, .model = &model}));
}

void check(std::string_view text) {
  const std::string& path = as_file(text);
  const SplitFiles files{.location = path, .files = {{path}}};
  const TableEncoding encoding{.columns = {{.name = "a"}, {.name = "b", .levels = {"x", "y"}}}};

  load_or_refuse([&] { load_as_table(files, text); });
  load_or_refuse([&] {
    Listing listing{.files = {path}, .named = true};
    Labels labels;
    const Purpose purpose = text.size() % 2 == 0 ? Purpose::training : Purpose::prediction;
    read_all(kCsvFormat.load_images(listing, {.purpose = purpose}, labels));
  });
  load_or_refuse([&] { encode_csv(encoding, text, [](const EncodedRow& row) { require(row.features.size() == 3); }); });
}

}  // namespace
}  // namespace ringlet

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  ringlet::check({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
