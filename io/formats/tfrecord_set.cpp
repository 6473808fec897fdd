// A data set in TFRecord shards. Every record is checked and indexed as it is loaded.
#include <algorithm>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/checksum.h"
#include "io/data/image_set.h"
#include "io/formats/example.h"
#include "io/formats/format.h"
#include "io/formats/tfrecord.h"

namespace ringlet {
namespace {

// Calls `parse`, and puts the record's place before what it has to complain of.
auto parse_at(const auto& where, const auto& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw bad_input("{}: {}", where(), error.what());
  }
}

// Bytes, unless every record is like the pixels of a wider type. Among bytes the first record usually settles it.
Element element_of(const Paths& files, const ExampleLayout& layout) {
  std::vector<Element> elements{{'f', 8}, {'f', 4}, {'i', 8}, {'i', 4}};
  bool shown = false;
  for (const std::filesystem::path& file : files) {
    for (RecordReader reader(file); !elements.empty() && reader.next();)
      shown |= parse_at([&] { return reader.where(); },
                        [&] { return keep_likely_elements(reader.payload(), layout, elements); });
  }
  return shown && !elements.empty() ? elements.front() : Element{};
}

// Of the first record in these files.
std::optional<ExampleLayout> first_layout(const Paths& files, const DataOptions& options) {
  for (const std::filesystem::path& file : files) {
    if (RecordReader reader(file); reader.next())
      return parse_at([&] { return reader.where(); }, [&] { return layout_of(reader.payload(), options); });
  }
  return std::nullopt;
}

// Gives each record its label, and learns the names of the classes on the way.
struct Labeller {
  Labels& labels;
  std::string disagreement;  // Empty if each label has one name.

  int32_t operator()(const ExampleLabel& label, const RecordReader& reader) {
    if (!label.name) return label.number.value_or(kNoLabel);
    if (!label.number) return labels.key_for(*label.name, reader.where());
    const std::string name = class_name(*label.name, reader.where());
    const std::string& first = labels.names.try_emplace(*label.number, name).first->second;
    if (first != name && disagreement.empty())
      disagreement = fmt::format("{}: label {} is called {} here, and {} before", reader.where(), *label.number,
                                 in_quotes(name), in_quotes(first));
    return *label.number;
  }
};

// Memory holds 20 bytes a record. No shard is kept open, so there may be any number of them.
class Records final : public ImageSet {
 public:
  Records(const Paths& files, ExampleLayout layout, bool skip_bad_images, Labeller& labeller)
      : layout_(std::move(layout)) {
    if (layout_.raw) layout_.element = element_of(files, layout_);
    for (const std::filesystem::path& file : files) {
      RecordReader reader(file);
      shards_.push_back({file, size(), reader.compressed()});
      while (reader.next()) {
        const std::string& payload = reader.payload();
        const ExampleLabel label =
            parse_at([&] { return reader.where(); }, [&] { return label_in(payload, layout_, !skip_bad_images); });
        if (labels_.empty()) common_shape_ = label.bytes_shape;
        if (label.bytes_shape != common_shape_) common_shape_.clear();
        labels_.push_back(labeller(label, reader));
        index_.push_back({reader.compressed() ? unpacked_.size() : reader.payload_offset(),
                          static_cast<uint32_t>(payload.size()), crc32c(payload)});
        if (reader.compressed()) unpacked_.append(payload);
      }
    }
  }

  bool encoded() const override { return !layout_.raw; }
  bool known_to_be_alike() const override { return !common_shape_.empty(); }

  std::string where(int64_t row) const override {
    const Shard& shard = shard_of(row);
    return fmt::format("{}: record {}", shard.path.string(), row - shard.first_row);
  }

  std::string stored_bytes(int64_t row) const override {
    const Entry& entry = index_[row];
    std::string payload(entry.length, '\0');
    if (const Shard& shard = shard_of(row); shard.compressed) {
      unpacked_.read(entry.offset, payload.data(), entry.length);
    } else {
      InputFile(shard.path).read(entry.offset, payload.data(), entry.length);
    }
    if (crc32c(payload) != entry.checksum) throw failure("{}: it has changed since the job began", where(row));
    return payload;
  }

  Raster raster(int64_t row, bool header_only) const override {
    const std::string record = stored_bytes(row);
    if (encoded()) return decode_raster(image_file_in(record, layout_), where(row), header_only);
    return parse_at([&] { return where(row); }, [&] { return raw_image_in(record, layout_); });
  }

 private:
  struct Shard {
    std::filesystem::path path;
    int64_t first_row;
    bool compressed;
  };

  struct Entry {
    int64_t offset;  // In the shard, or if that is compressed, in unpacked_.
    uint32_t length;
    uint32_t checksum;
  };

  const Shard& shard_of(int64_t row) const {
    return *std::prev(std::ranges::upper_bound(shards_, row, {}, &Shard::first_row));
  }

  ExampleLayout layout_;
  Shape common_shape_;
  std::vector<Shard> shards_;
  std::vector<Entry> index_;
  ByteStore unpacked_{0};
};

std::string describe_labels(const ExampleLayout& layout, bool named) {
  if (layout.number.empty()) return fmt::format("feature \"{}\"", layout.name);
  return fmt::format("feature \"{}\"{}", layout.number, named ? fmt::format(", named by \"{}\"", layout.name) : "");
}

bool has_tfrecord_name(const std::filesystem::path& file) {
  return is_called(file, "*@(.tfrec|.?(tf)record?(s)|-+([0-9])-of-+([0-9]))?(.gz|.gzip|.z|.zz|.zlib)");
}

// A validation or test split without labels becomes `unlabelled`.
Data load_tfrecords(Listing& listing, const DataOptions& options, Labels& labels) {
  const SplitFiles files = split_files(listing, options.purpose);
  Data data{.format = "TFRecord", .location = files.location};
  Labeller labeller{labels};
  std::vector<std::shared_ptr<ImageSet>> sets;
  const auto index = [&](const Paths& shards, const ExampleLayout& layout) {
    return Split(sets.emplace_back(std::make_shared<Records>(shards, layout, options.skip_bad_images, labeller)));
  };

  std::optional<ExampleLayout> labelled;
  std::optional<ExampleLayout> unlabelled;
  Paths unlabelled_shards;
  for (const Part part : {Part::train, Part::validation, Part::test}) {
    const Paths shards = files.of(part);
    if (shards.empty()) continue;
    const std::optional<ExampleLayout> layout = first_layout(shards, options);
    if (!layout) throw bad_input("{}: holds no records: it is empty", shards.front().string());
    if (!layout->labelled()) {
      if (!unlabelled) unlabelled = layout;
      unlabelled_shards.insert(unlabelled_shards.end(), shards.begin(), shards.end());
      if (options.purpose == Purpose::training && part == Part::train) break;
      continue;
    }
    if (!labelled) labelled = layout;
    ExampleLayout with_same_labels = *layout;
    std::tie(with_same_labels.number, with_same_labels.name) = std::tie(labelled->number, labelled->name);
    data.*split_for(part) = index(shards, with_same_labels);
  }

  if (unlabelled && !labelled && options.purpose != Purpose::prediction) {
    throw bad_input("{}: record 0: found no label{} among its features ({}); name it with --label-feature",
                    unlabelled_shards.front().string(),
                    options.label_feature.empty() ? "" : " \"" + options.label_feature + '"', unlabelled->all_features);
  }
  if (unlabelled) data.unlabelled = index(unlabelled_shards, *unlabelled);
  if (labelled) {
    if (!labeller.disagreement.empty() && options.label_feature.empty())
      throw bad_input("{}; to go by the numbers alone, give --label-feature {}", labeller.disagreement,
                      labelled->number);
    if (!labeller.disagreement.empty()) labels.names.clear();
    labels.numbered = !labelled->number.empty();
    labels.may_start_at_one = labelled->number == "image/class/label" || !labels.names.empty();
    data.label_field = describe_labels(*labelled, !labels.names.empty());
  }
  choose_shape(data, sets, options);
  return data;
}

}  // namespace

const Format kTfRecordFormat{.name = "TFRecord",
                             .has_name = has_tfrecord_name,
                             .has_start = starts_a_record,
                             .load_images = load_tfrecords,
                             .takes_image_feature = true};

}  // namespace ringlet
