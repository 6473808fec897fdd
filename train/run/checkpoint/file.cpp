#include "train/run/checkpoint/file.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/model/file.h"
#include "io/model/safetensors.h"
#include "io/model/torch_layout.h"

namespace ringlet {
namespace {

// One of a checkpoint's tensors.
struct Entry {
  std::string name;
  const Parameter* parameter;
  int state = 0;            // As ShardedOptimizer numbers them.
  int64_t flat_start = -1;  // Negative for untrained state, which every rank has whole.
};

std::vector<Entry> entries_of(const Replica& replica, const std::vector<std::string>& moments) {
  std::vector<Entry> entries;
  for (const Parameter* parameter : replica.network->parameters()) {
    if (!parameter->spec.trained) entries.push_back({parameter->name, parameter});
  }
  for (const auto& [parameter, gradient, range] : replica.parameters.placed()) {
    entries.push_back({parameter->name, parameter, 0, range.begin});
    for (int i = 0; i < std::ssize(moments); ++i) {
      entries.push_back({kOptimizerPrefix + moments[i] + "." + parameter->name, parameter, i + 1, range.begin});
    }
  }
  return entries;
}

// Carries pieces of tensors between rank 0's memory and the ranks that own them.
class PieceMover {
 public:
  PieceMover(const Replica& replica, const ShardedOptimizer& optimizer, Group& group)
      : device_(replica.cx.backend()), optimizer_(optimizer), group_(group) {}

  // The piece's values, on rank 0. `first` counts the entry's elements before it.
  std::vector<float> collect(const Entry& entry, const Tensor& piece, int64_t first) {
    if (entry.flat_start < 0) return piece.download();
    const Tensor staged(*host_, piece.shape(), DType::f32);
    for_each_owner(entry, staged, first, [&](int owner, View own, View part) {
      if (own) device_.download(own.data, part.data, part.bytes());
      send(part, owner, 0);
    });
    return group_.is_root() ? staged.download() : std::vector<float>();
  }

  void deliver(const Entry& entry, const Tensor& piece, int64_t first, const std::vector<float>& values) {
    const Tensor staged(*host_, piece.shape(), DType::f32);
    if (group_.is_root()) staged.upload(values);
    if (entry.flat_start < 0) {
      for (int rank = 0; rank < group_.size(); ++rank) send(staged.view(), 0, rank);
      piece.upload(staged.download());
      return;
    }
    for_each_owner(entry, staged, first, [&](int owner, View own, View part) {
      send(part, 0, owner);
      if (own) device_.upload(part.data, own.data, part.bytes());
    });
  }

 private:
  // Visits the slices that a piece overlaps, with the overlap in the owner's memory (null elsewhere) and in `staged`.
  void for_each_owner(const Entry& entry, const Tensor& staged, int64_t first,
                      const std::function<void(int, View, View)>& visit) const {
    const View piece = staged.view();
    const int64_t start = entry.flat_start + first / piece.cols * piece.pitch;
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

  Backend& device_;
  const ShardedOptimizer& optimizer_;
  Group& group_;
  std::shared_ptr<Pool> host_ = std::make_shared<Pool>(make_reference_backend());
};

}  // namespace

std::vector<std::string> moment_names(const OptimizerSettings& settings) {
  if (settings.rule != Rule::sgd) return {"exp_avg", "exp_avg_sq"};
  return settings.momentum != 0 ? std::vector<std::string>{"momentum_buffer"} : std::vector<std::string>{};
}

// Each piece ends in on_root(), so if the disk fills up, all ranks hear of it there and then.
void save_checkpoint(const std::filesystem::path& path, const ModelDescription& description, const TrainingState& state,
                     const Replica& replica, const ShardedOptimizer& optimizer, Group& group) {
  const std::vector<Entry> entries = entries_of(replica, state.moments);
  std::unique_ptr<SafetensorsWriter> file;
  group.on_root([&] {
    std::vector<std::pair<std::string, Shape>> tensors;
    tensors.reserve(entries.size());
    for (const Entry& entry : entries) tensors.emplace_back(entry.name, entry.parameter->spec.file_shape);
    Metadata metadata = to_metadata(description);
    metadata[kCheckpointKey] = to_text(state);
    file = std::make_unique<SafetensorsWriter>(path, tensors, metadata, SafetensorsWriter::Checksum::crc32c);
  });

  PieceMover mover(replica, optimizer, group);
  for (const Entry& entry : entries) {
    for_each_piece(entry.parameter->value, [&](const Tensor& piece, int64_t first) {
      const std::vector<float> values = mover.collect(entry, piece, first);
      group.on_root([&] {
        require_finite(values, entry.name, "checkpoint");
        file->append(to_channels_first(values, piece.shape()));
      });
    });
  }
  group.on_root([&] { file->commit(); });
}

void load_checkpoint(const std::filesystem::path& path, const TrainingState& state, const Replica& replica,
                     ShardedOptimizer& optimizer, Group& group) {
  std::unique_ptr<SafetensorsReader> file;
  group.on_root([&] {
    file = std::make_unique<SafetensorsReader>(path);
    require_fit(*file, path.string(), *replica.network);
  });

  PieceMover mover(replica, optimizer, group);
  for (const Entry& entry : entries_of(replica, state.moments)) {
    for_each_piece(entry.parameter->value, [&](const Tensor& piece, int64_t first) {
      std::vector<float> values;
      group.on_root([&] {
        values = to_channels_last(file->read(entry.name, first, element_count(piece.shape())), piece.shape());
      });
      mover.deliver(entry, piece, first, values);
    });
  }
  optimizer.weights_replaced();
}

}  // namespace ringlet
