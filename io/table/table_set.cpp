#include "io/table/table_set.h"

#include <numeric>
#include <set>

#include "io/data/hold_out.h"
#include "io/table/cells.h"
#include "io/table/csv_files.h"
#include "io/table/fit.h"
#include "io/table/header.h"

namespace ringlet {
namespace {

using Use = TableRows::Use;

// Kaggle's test.csv is its train.csv without the target.
void set_aside_unlabelled(std::vector<CsvFile>& files, const std::string& target, Purpose purpose, Data& data) {
  for (CsvFile& file : files) {
    if (!Header(CsvReader(file.path)).find(target)) set_aside(file, data);
  }
  if (can_serve(files, purpose)) return;
  Header(CsvReader(files[0].path)).require(target, purpose == Purpose::training ? "for --target" : "to score against");
  throw bad_input("{}: has no training file", data.location);
}

std::vector<std::filesystem::path> paths_of(const std::vector<CsvFile>& files, Split Data::* split) {
  std::vector<std::filesystem::path> paths;
  for (const CsvFile& file : files) {
    if (file.split == split) paths.push_back(file.path);
  }
  return paths;
}

// Where each of the encoding's columns is, if the reader's row is a header: one that names most of them.
std::optional<std::vector<int64_t>> places_by_name(const TableEncoding& encoding, const CsvReader& reader) {
  std::set<std::string> keys;
  for (const std::string_view cell : reader.cells()) keys.insert(name_key(cell));
  const auto named =
      std::ranges::count_if(encoding.columns, [&](const auto& column) { return keys.contains(name_key(column.name)); });
  if (2 * named <= std::ssize(encoding.columns)) return std::nullopt;

  const Header header(reader);
  std::vector<int64_t> places;
  places.reserve(encoding.columns.size());
  for (const auto& column : encoding.columns) places.push_back(header.require(column.name, "for the model's input"));
  return places;
}

}  // namespace

Data load_table(const SplitFiles& files, const DataOptions& options) {
  Data data{.format = "CSV table", .location = files.location};
  std::vector<CsvFile> found = csv_files(files, options.purpose);
  if (options.model != nullptr) {
    data.table = options.model->table;
    data.class_names = options.model->class_names;
  }
  const std::string target = data.table ? data.table->target.name : options.target;
  if (target.empty()) {
    const Header header{CsvReader(found[0].path)};
    throw header.error("name the column to predict with --target; the columns are " + in_quotes(header.names()));
  }
  if (options.purpose != Purpose::prediction) set_aside_unlabelled(found, target, options.purpose, data);
  if (!data.table && !can_serve(found, Purpose::training)) throw bad_input("{}: has no training file", data.location);
  const TableLayout layout = data.table ? layout_of(*data.table, !data.class_names.empty())
                                        : find_layout(paths_of(found, &Data::train), options, data);

  std::vector<std::shared_ptr<TableRows>> tables;
  for (const auto& [split, use] : {std::pair{&Data::train, data.table ? Use::scoring : Use::fitting},
                                   {&Data::validation, Use::scoring},
                                   {&Data::test, Use::scoring},
                                   {&Data::unlabelled, Use::predicting}}) {
    const auto table = tables.emplace_back(std::make_shared<TableRows>(layout, use));
    for (const auto& path : paths_of(found, split)) table->add_file(path);
    if (table->size() > 0) data.*split = Split(table);
  }
  if (options.purpose != Purpose::prediction) hold_out(data, options);

  if (!data.table) {
    if (layout.is_classification()) data.class_names = fit_classes(*tables[0], layout, options.classes);
    data.table = fit_encoding(*tables[0], layout, data);
  }
  for (const auto& table : tables) table->adopt(*data.table, data.class_names);
  data.classes = std::ssize(data.class_names);
  data.id_column = tables.back()->id_column();
  data.label_field = "column " + in_quotes(layout.target.name);
  return data;
}

void encode_csv(const TableEncoding& encoding, std::string_view text, const std::function<void(EncodedRow)>& take) {
  CsvReader reader("CSV", text);
  std::vector<int64_t> places(encoding.columns.size());
  if (const auto named = places_by_name(encoding, reader)) {
    places = *named;
    if (!reader.next()) throw bad_input("CSV: there are no rows below the header");
  } else {
    std::iota(places.begin(), places.end(), 0);
    reader.set_columns(std::ssize(places));
  }

  DecimalMarks marks(reader);
  std::vector<std::string> cells(places.size());
  RowEncoder encoder(encoding);
  do {
    for (size_t i = 0; i < places.size(); ++i) {
      const TableEncoding::Column& column = encoding.columns[i];
      cells[i] = reader.cells()[places[i]];
      if (!column.is_text() && marks.parse(cells[i], column.name)) std::ranges::replace(cells[i], ',', '.');
    }
    try {
      take(encoder.encode(cells));
    } catch (const Error& problem) {
      throw reader.error(problem.what());
    }
  } while (reader.next());
  marks.check();
  encoder.check();
}

}  // namespace ringlet
