#include "io/data/tfrecord_set.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/checksum.h"
#include "io/data/example.h"
#include "io/data/image_set.h"
#include "io/data/tfrecord.h"

namespace ringlet {
namespace {

using Paths = std::vector<std::filesystem::path>;

// Calls `parse`, and puts the record's place before what it has to complain of.
auto parse_at(const auto& where, const auto& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw bad_input("{}: {}", where(), error.what());
  }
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
class Labeller {
 public:
  explicit Labeller(Labels& labels) : labels_(labels) {}

  int32_t operator()(const ExampleLabel& label) {
    if (!label.number) return label.name ? labels_.key_for(*label.name) : kNoLabel;
    if (label.name && labels_.names.try_emplace(*label.number, *label.name).first->second != *label.name)
      names_agree_ = false;
    return *label.number;
  }

  bool names_agree() const { return names_agree_; }

 private:
  Labels& labels_;
  bool names_agree_ = true;
};

// Memory holds 20 bytes a record. No shard is kept open, so there may be any number of them.
class Records final : public ImageSet {
 public:
  Records(const Paths& files, ExampleLayout layout, bool skip_bad_images, Labeller& labeller)
      : layout_(std::move(layout)) {
    for (const std::filesystem::path& file : files) {
      RecordReader reader(file);
      shards_.push_back({file, size(), reader.compressed()});
      while (reader.next()) {
        const std::string& payload = reader.payload();
        labels_.push_back(labeller(
            parse_at([&] { return reader.where(); }, [&] { return label_in(payload, layout_, !skip_bad_images); })));
        index_.push_back({reader.compressed() ? unpacked_.size() : reader.payload_offset(),
                          static_cast<uint32_t>(payload.size()), crc32c(payload)});
        if (reader.compressed()) unpacked_.append(payload);
      }
    }
  }

  bool encoded() const override { return !layout_.raw; }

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

  Image image(int64_t row) const override {
    const std::string record = stored_bytes(row);
    if (encoded()) return decode_image(image_file_in(record, layout_), where(row));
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
  std::vector<Shard> shards_;
  std::vector<Entry> index_;
  ByteStore unpacked_{0};
};

std::string describe_labels(const ExampleLayout& layout, bool named) {
  if (layout.number.empty()) return fmt::format("feature \"{}\"", layout.name);
  return fmt::format("feature \"{}\"{}", layout.number, named ? fmt::format(", named by \"{}\"", layout.name) : "");
}

}  // namespace

Data load_tfrecords(const SplitFiles& files, const DataOptions& options, Labels& labels) {
  Data data{.format = "TFRecord", .location = files.location};
  Labeller labeller(labels);
  std::vector<std::shared_ptr<ImageSet>> sets;
  const auto index = [&](const Paths& shards, const ExampleLayout& layout) {
    return Split(sets.emplace_back(std::make_shared<Records>(shards, layout, options.skip_bad_images, labeller)));
  };

  std::optional<ExampleLayout> labelled;
  std::optional<ExampleLayout> unlabelled;
  Paths unlabelled_shards;
  for (const auto& [shards, split] :
       {std::pair(&files.train, &data.train), std::pair(&files.validation, &data.validation),
        std::pair(&files.test, &data.test)}) {
    if (shards->empty()) continue;
    const std::optional<ExampleLayout> layout = first_layout(*shards, options);
    if (!layout) throw bad_input("{}: holds no records: it is empty", shards->front().string());
    if (!layout->labelled()) {
      if (!unlabelled) unlabelled = layout;
      unlabelled_shards.insert(unlabelled_shards.end(), shards->begin(), shards->end());
      if (options.purpose == Purpose::training && split == &data.train) break;
      continue;
    }
    if (!labelled) labelled = layout;
    ExampleLayout with_same_labels = *layout;
    std::tie(with_same_labels.number, with_same_labels.name) = std::tie(labelled->number, labelled->name);
    *split = index(*shards, with_same_labels);
  }

  if (unlabelled && !labelled && options.purpose != Purpose::prediction) {
    throw bad_input("{}: record 0: found no label{} among its features ({}); name it with --label-feature",
                    unlabelled_shards.front().string(),
                    options.label_feature.empty() ? "" : " \"" + options.label_feature + '"', unlabelled->all_features);
  }
  if (unlabelled) data.unlabelled = index(unlabelled_shards, *unlabelled);
  if (labelled) {
    if (!labeller.names_agree()) {
      labels.names.clear();
      data.warnings.push_back(
          fmt::format("feature \"{}\" gives one label several names, so classes go by number", labelled->name));
    }
    labels.numbered = !labelled->number.empty();
    labels.may_start_at_one = labelled->number == "image/class/label" || !labels.names.empty();
    data.label_field = describe_labels(*labelled, !labels.names.empty());
  }
  choose_shape(data, sets, options);
  return data;
}

}  // namespace ringlet
