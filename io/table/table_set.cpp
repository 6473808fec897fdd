#include "io/table/table_set.h"

#include <numeric>
#include <set>

#include "io/cells.h"
#include "io/table/fit.h"
#include "io/table/header.h"

namespace ringlet {
namespace {

using Use = TableRows::Use;

// Kaggle's test.csv is its train.csv without the target.
void set_aside_unlabelled(std::vector<CsvFile>& files, const std::string& target, Purpose purpose, Data& data) {
  const bool training = purpose == Purpose::training;
  for (CsvFile& file : files) {
    const Header header{CsvReader(file.text)};
    if (training && file.split == &Data::train) header.require(target, "for --target");
    if (!header.find(target)) set_aside(file, data);
  }
  if (training && files[0].split != &Data::train)
    throw bad_input("{}: found nothing to train on: every file is named for validation or test", data.location);
  if (std::ranges::count(files, &Data::unlabelled, &CsvFile::split) == std::ssize(files))
    Header(CsvReader(files[0].text)).require(target, "to score against");
}

std::vector<CsvText> texts_of(const std::vector<CsvFile>& files, Split Data::* split) {
  std::vector<CsvText> texts;
  for (const CsvFile& file : files) {
    if (file.split == split) texts.push_back(file.text);
  }
  return texts;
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

std::vector<CsvFile> csv_files(const SplitFiles& files) {
  std::vector<CsvFile> all;
  all.reserve(files.files.size());
  for (const auto& [path, part] : files.files) all.push_back({csv_text(path), split_for(part)});
  return all;
}

void set_aside(CsvFile& file, Data& data) {
  if (file.split == &Data::unlabelled) return;
  file.split = &Data::unlabelled;
  data.notes.push_back(fmt::format("{} has no labels, so it is only for `ringlet predict`",
                                   std::filesystem::path(file.text.name).filename().string()));
}

Data load_table(std::vector<CsvFile> files, const std::string& location, const DataOptions& options) {
  Data data{.format = "CSV table", .location = location};
  if (options.model != nullptr) {
    data.table = options.model->table;
    data.class_names = options.model->class_names;
  }
  const std::string target = data.table ? data.table->target.name : options.target;
  if (target.empty()) {
    const Header header{CsvReader(files[0].text)};
    throw header.error("name the column to predict with --target; the columns are " + in_quotes(header.names()));
  }
  const bool predicting = options.purpose == Purpose::prediction;
  if (predicting) {
    for (CsvFile& file : files) file.split = &Data::unlabelled;
  } else {
    set_aside_unlabelled(files, target, options.purpose, data);
  }
  const TableLayout layout = data.table ? layout_of(*data.table, !data.class_names.empty(), options)
                                        : find_layout(texts_of(files, &Data::train), options, data);

  std::vector<std::shared_ptr<TableRows>> tables;
  for (Split Data::* split : kSplits) {
    const Use use = split == &Data::unlabelled             ? Use::predicting
                    : split == &Data::train && !data.table ? Use::fitting
                                                           : Use::scoring;
    const auto table = tables.emplace_back(std::make_shared<TableRows>(layout, use));
    for (const CsvText& text : texts_of(files, split)) table->add_file(text);
    table->finish();
    if (table->size() > 0) data.*split = Split(table);
  }
  if (!predicting) hold_out(data, options);

  const bool fitting = !data.table;
  if (fitting && layout.is_classification()) data.class_names = fit_classes(*tables[0], layout, options.classes);
  const TableEncoding& encoding = fitting ? data.table.emplace(fit_encoding(*tables[0], layout, data)) : *data.table;
  for (size_t i = 0; i < tables.size(); ++i) {
    tables[i]->adopt(encoding, data);
    const bool is_answered = kSplits[i] == &Data::unlabelled ? predicting : !fitting || kSplits[i] != &Data::train;
    if (is_answered && tables[i]->size() > 0) tables[i]->require_known_values(texts_of(files, kSplits[i]).front().name);
  }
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
