// load_data: finds the files, hands them to the reader of their format, and suits the result to the network.
#include "io/formats/load.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/formats/format.h"
#include "io/image/image.h"

namespace ringlet {
namespace {

void require_rows(const Data& data, Purpose purpose) {
  const bool unlabelled_only = data.train.empty() && data.validation.empty() && data.test.empty();
  if (purpose == Purpose::prediction ? data.unlabelled.empty() : unlabelled_only) {
    throw bad_input("{}: {}", data.location,
                    data.unlabelled.empty() ? "holds no rows" : "has no labels, so it is only for `ringlet predict`");
  }
  if (purpose == Purpose::training && data.train.empty())
    throw bad_input("{}: found nothing to train on, only validation or test rows", data.location);
}

// Another data set's images, with classes for its labels and with the channels that a network takes.
class Adapted final : public Dataset {
 public:
  // `data` has the shape of the source. A label that is not among `classes` becomes kNoLabel.
  Adapted(std::shared_ptr<const Dataset> source, const Data& data, const ClassMap& classes, int64_t channels)
      : source_(std::move(source)),
        size_(data.height, data.width),
        from_channels_(data.channels),
        channels_(channels),
        rules_(data.pixels) {
    for (int64_t row = 0; row < source_->size(); ++row) {
      const auto found = classes.find(source_->label(row));
      labels_.push_back(found != classes.end() ? found->second : kNoLabel);
    }
  }

  int64_t size() const override { return source_->size(); }
  int32_t label(int64_t row) const override { return labels_[row]; }
  bool in_memory() const override { return source_->in_memory(); }
  std::string where(int64_t row) const override { return source_->where(row); }
  std::string id(int64_t row) const override { return source_->id(row); }
  std::optional<std::string> original(int64_t row) const override { return source_->original(row); }

  void read(int64_t row, std::span<uint8_t> sample) const override {
    if (from_channels_ == channels_) return source_->read(row, sample);
    Image image{size_, from_channels_, std::vector<uint8_t>(size_.area() * from_channels_)};
    source_->read(row, image.pixels);
    image = to_image({std::move(image)}, where(row), rules_, channels_);
    std::ranges::copy(fit_image(std::move(image), size_, channels_).pixels, sample.begin());
  }

 private:
  std::shared_ptr<const Dataset> source_;
  Extent size_;
  int64_t from_channels_;
  int64_t channels_;
  PixelRules rules_;
  std::vector<int32_t> labels_;
};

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

Data load_images(Listing& listing, const DataOptions& options) {
  if (!options.ignore.empty() || options.decimal)
    throw bad_input("--ignore and --decimal are for tables, and this model takes images");
  const Format& format = *listing.format;
  if (!options.image_feature.empty() && !format.takes_image_feature)
    throw bad_input("--image-feature is not for {} files", format.name);
  if (!options.label_feature.empty() && !format.takes_label_feature)
    throw bad_input("--label-feature is not for {} files", format.name);
  Labels labels;
  Data data = format.load_images(listing, options, labels);
  require_rows(data, options.purpose);
  if (options.purpose == Purpose::training && options.pixels.pixel_max && !data.pixels.pixel_max)
    throw bad_input("--pixel-max: the pixels of {} have 8 bits, so white is 255", data.location);
  data.pixels.background = options.pixel_rules().background;
  if (options.model != nullptr || !data.train.empty()) adapt(data, labels, options);
  hold_out(data, options);
  return data;
}

// A file of no format is no news beside a table, but among images it might have been meant as one.
void note_other_files(Listing& listing) {
  std::map<std::string, Paths> by_kind;
  for (const auto& [file, format] : listing.others) {
    if (format != nullptr || listing.format == &kImageFormat)
      by_kind[format != nullptr ? format->name : "other"].push_back(file);
  }
  for (const auto& [kind, files] : by_kind) {
    listing.notes.push_back(fmt::format("passed over {} {} file{} {}", files.size(), kind,
                                        files.size() == 1 ? "," : "s, such as", files.front().string()));
  }
}

}  // namespace

Data load_data(const std::string& path, const DataOptions& options) {
  const bool for_table = options.model != nullptr ? options.model->table.has_value() : options.table;
  Listing listing = list_data(path, for_table);
  if (for_table && listing.format->load_table == nullptr) {
    throw bad_input("{}: holds {} files, but this model is for tables, which are CSV or NumPy files", path,
                    listing.format->name);
  }
  Data data = for_table ? listing.format->load_table(listing, options) : load_images(listing, options);
  note_other_files(listing);
  data.notes.insert(data.notes.end(), listing.notes.begin(), listing.notes.end());
  return data;
}

}  // namespace ringlet
