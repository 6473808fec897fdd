// load_data: finds the files, hands them to the reader of their format, and suits the result to the network.
#include "io/data/load.h"

#include "engine/errors.h"
#include "io/data/adapted.h"
#include "io/data/hold_out.h"
#include "io/data/idx_set.h"
#include "io/data/image_folders.h"
#include "io/data/splits.h"
#include "io/data/tfrecord_set.h"
#include "io/table/pixel_csv.h"
#include "io/table/table_set.h"

namespace ringlet {
namespace {

Data load_images(const Listing& listing, const DataOptions& options, Labels& labels,
                 std::vector<std::string>& warnings) {
  if (listing.format == Format::idx) return load_idx_set(listing, options.purpose);
  if (listing.format == Format::images) return load_image_folders(listing, options, labels);
  const SplitFiles files = split_files(listing, options.purpose, warnings);
  return listing.format == Format::csv ? load_pixel_csv(files, options) : load_tfrecords(files, options, labels);
}

void require_rows(const Data& data, Purpose purpose) {
  const bool unlabelled_only = data.train.empty() && data.validation.empty() && data.test.empty();
  if (purpose == Purpose::prediction ? data.unlabelled.empty() : unlabelled_only) {
    throw bad_input("{}: {}", data.location,
                    data.unlabelled.empty() ? "holds no rows" : "has no labels, so it is only for `ringlet predict`");
  }
  if (purpose == Purpose::training && data.train.empty())
    throw bad_input("{}: found nothing to train on, only validation or test rows", data.location);
}

// Turns labels into classes, and gives images the channels of a trained model.
void adapt(Data& data, const Labels& labels, const DataOptions& options) {
  const ClassMap classes = resolve_classes(data, labels, options);
  const int64_t channels = options.model != nullptr ? options.model->problem.channels : data.channels;
  const bool same_labels = std::ranges::all_of(classes, [](const auto& pair) { return pair.first == pair.second; });
  if (same_labels && channels == data.channels) return;
  for (Split* split : {&data.train, &data.validation, &data.test, &data.unlabelled}) {
    if (!split->empty()) split->dataset = std::make_shared<Adapted>(split->dataset, data, classes, channels);
  }
  data.channels = channels;
}

}  // namespace

Data load_data(const std::string& path, const DataOptions& options) {
  const bool for_table = options.model != nullptr ? options.model->table.has_value() : options.table;
  const Listing listing = list_data(path, for_table);
  if (for_table && listing.format != Format::csv) {
    throw bad_input("{}: holds {} files, but this model is for tables, which are CSV files", path,
                    name_of(listing.format));
  }

  std::vector<std::string> warnings;
  Data data;
  if (for_table) {
    data = load_table(split_files(listing, options.purpose, warnings), options);
  } else {
    Labels labels;
    data = load_images(listing, options, labels, warnings);
    require_rows(data, options.purpose);
    if (options.model != nullptr || !data.train.empty()) adapt(data, labels, options);
    hold_out(data, options);
  }
  data.notes.insert(data.notes.end(), listing.notes.begin(), listing.notes.end());
  data.warnings.insert(data.warnings.end(), warnings.begin(), warnings.end());
  return data;
}

}  // namespace ringlet
