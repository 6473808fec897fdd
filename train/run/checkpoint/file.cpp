#include "train/run/checkpoint/file.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/model/file.h"
#include "io/model/torch_layout.h"
#include "kernels/backend.h"

namespace ringlet {
namespace {

// One of a file's tensors.
struct Entry {
  std::string name;
  const Parameter* parameter;
  int state = 0;  // As ShardedOptimizer numbers them.

  bool is_sharded() const { return parameter->role() == Parameter::Role::trained; }  // Else every rank has it whole.
};

std::vector<Entry> entries_of(const Module& network, const std::vector<std::string>& moments) {
  std::vector<Entry> entries;
  for (const Parameter* parameter : network.parameters()) {
    if (!entries.emplace_back(Entry{parameter->name, parameter}).is_sharded()) continue;
    for (int i = 0; i < std::ssize(moments); ++i)
      entries.push_back({kOptimizerPrefix + moments[i] + "." + parameter->name, parameter, i + 1});
  }
  return entries;
}

// Carries pieces of tensors between rank 0's memory and the ranks that own them. `first` counts the entry's elements
// before the piece, and values are on rank 0 alone.
class PieceMover {
 public:
  PieceMover(const ShardedOptimizer& optimizer, Group& group) : optimizer_(optimizer), group_(group) {}

  std::vector<float> collect(const Entry& entry, const Tensor& piece, int64_t first) {
    if (!entry.is_sharded()) return piece.download();
    const Tensor staged(*host_, piece.shape(), DType::f32);
    for_each_owner(entry, staged, first, [&](int owner, View own, View part) {
      if (own) piece.backend().download(own.data, part.data, part.bytes());
      send(part, owner, 0);
    });
    return group_.is_root() ? staged.download() : std::vector<float>();
  }

  void deliver(const Entry& entry, const Tensor& piece, int64_t first, const std::vector<float>& values) {
    for_each_owner(entry, stage(piece.shape(), values), first, [&](int owner, View own, View part) {
      send(part, 0, owner);
      if (own) piece.backend().upload(part.data, own.data, part.bytes());
    });
  }

  std::vector<float> broadcast(const Shape& shape, const std::vector<float>& values) {
    const Tensor staged = stage(shape, values);
    for (int rank = 0; rank < group_.size(); ++rank) send(staged.view(), 0, rank);
    return staged.download();
  }

 private:
  Tensor stage(const Shape& shape, const std::vector<float>& values) const {
    Tensor staged(*host_, shape, DType::f32);
    if (group_.is_root()) staged.upload(values);
    return staged;
  }

  // Visits the slices that a piece overlaps, with the overlap in the owner's memory (null elsewhere) and in `staged`.
  void for_each_owner(const Entry& entry, const Tensor& staged, int64_t first,
                      const std::function<void(int, View, View)>& visit) const {
    const View piece = staged.view();
    const auto placed =
        std::ranges::find(optimizer_.parameters().placed(), entry.parameter, &Parameters::Placed::parameter);
    const int64_t start = placed->range.begin + first / piece.cols * piece.pitch;
    for (const auto& [range, owner, values] : optimizer_.shards(entry.state)) {
      const Span overlap{std::max(start, range.begin), std::min(start + piece.stored(), range.end)};
      if (overlap.size() <= 0) continue;
      visit(owner, values ? values.range(overlap.begin - range.begin, overlap.size()) : View{},
            piece.range(overlap.begin - start, overlap.size()));
    }
  }

  void send(View part, int from, int to) {
    if (from == to) return;
    if (group_.rank() == from) group_.exchange(part, to, {}, to);
    if (group_.rank() == to) group_.exchange({}, from, part, from);
  }

  const ShardedOptimizer& optimizer_;
  Group& group_;
  std::shared_ptr<Pool> host_ = std::make_shared<Pool>(make_reference_backend());
};

// Each piece ends in on_root(), so if the disk fills up, all ranks hear of it there and then.
void save_entries(const std::filesystem::path& path, const Metadata& metadata, const std::vector<Entry>& entries,
                  const ShardedOptimizer& optimizer, Group& group) {
  using Checksum = SafetensorsWriter::Checksum;
  const bool is_checkpoint = metadata.contains(kCheckpointKey);
  std::unique_ptr<SafetensorsWriter> file;
  group.on_root([&] {
    std::vector<std::pair<std::string, Shape>> tensors;
    tensors.reserve(entries.size());
    for (const Entry& entry : entries) tensors.emplace_back(entry.name, entry.parameter->spec.file_shape);
    file =
        std::make_unique<SafetensorsWriter>(path, tensors, metadata, is_checkpoint ? Checksum::crc32c : Checksum::none);
  });

  PieceMover mover(optimizer, group);
  for (const Entry& entry : entries) {
    const Tensor& whole = entry.is_sharded() ? entry.parameter->value : entry.parameter->exact;
    for_each_piece(whole, [&](const Tensor& piece, int64_t first) {
      const std::vector<float> values = mover.collect(entry, piece, first);
      group.on_root([&] {
        if (all_finite(values)) return file->append(to_channels_first(values, piece.shape()));
        throw failure("\"{}\" is not finite, so no {} was saved; try a lower --lr", entry.name,
                      is_checkpoint ? "checkpoint" : "model");
      });
    });
  }
  group.on_root([&] { file->commit(); });
}

}  // namespace

std::vector<std::string> moment_names(const OptimizerSettings& settings) {
  if (settings.rule != Rule::sgd) return {"exp_avg", "exp_avg_sq"};
  return settings.momentum != 0 ? std::vector<std::string>{"momentum_buffer"} : std::vector<std::string>{};
}

void save_model(const std::filesystem::path& path, const Metadata& metadata, const Module& network,
                const ShardedOptimizer& optimizer, Group& group) {
  save_entries(path, metadata, entries_of(network, {}), optimizer, group);
}

void save_checkpoint(const std::filesystem::path& path, const ModelDescription& description, const TrainingState& state,
                     const Module& network, const ShardedOptimizer& optimizer, Group& group) {
  Metadata metadata = to_metadata(description);
  group.on_root([&] { metadata[kCheckpointKey] = to_text(state); });
  save_entries(path, metadata, entries_of(network, state.moments), optimizer, group);
}

void load_checkpoint(const std::filesystem::path& path, const TrainingState& state, const Module& network,
                     ShardedOptimizer& optimizer, Group& group) {
  std::unique_ptr<SafetensorsReader> file;
  group.on_root([&] {
    file = std::make_unique<SafetensorsReader>(path);
    require_fit(*file, path.string(), network);
  });

  PieceMover mover(optimizer, group);
  for (const Entry& entry : entries_of(network, state.moments)) {
    const auto read = [&](int64_t first, const Shape& shape) {
      std::vector<float> values;
      group.on_root([&] { values = to_channels_last(file->read(entry.name, first, element_count(shape)), shape); });
      return values;
    };
    if (entry.is_sharded()) {
      for_each_piece(entry.parameter->value, [&](const Tensor& piece, int64_t first) {
        mover.deliver(entry, piece, first, read(first, piece.shape()));
      });
    } else {
      assign(*entry.parameter,
             [&](int64_t first, const Shape& shape) { return mover.broadcast(shape, read(first, shape)); });
    }
  }
  optimizer.weights_replaced();
}

}  // namespace ringlet
