#include "train/record/tensorboard.h"

#include <algorithm>

#include "engine/parameters.h"
#include "train/record/thumbnail.h"

namespace ringlet {
namespace {

constexpr int64_t kSampleRows = 3;
constexpr int64_t kSampleColumns = 8;

std::map<std::string, double> scalars_of(const Score& score, const std::string& split) {
  if (score.regression) return {{"mse/" + split, score.loss}};
  return {{"loss/" + split, score.loss}, {"accuracy/" + split, score.accuracy}};
}

// Images of one size, side by side in rows.
Image mosaic(const std::vector<Image>& tiles) {
  const auto [size, channels] = std::tie(tiles.front().size, tiles.front().channels);
  const int64_t columns = std::min(kSampleColumns, std::ssize(tiles));
  const int64_t line = size.w * channels;
  Image whole{{ceil_div(std::ssize(tiles), columns) * size.h, columns * size.w}, channels};
  whole.pixels.resize(whole.size.area() * channels);
  for (int64_t tile = 0; tile < std::ssize(tiles); ++tile) {
    for (int64_t y = 0; y < size.h; ++y) {
      const int64_t row = tile / columns * size.h + y;
      std::copy_n(&tiles[tile].pixels[y * line], line, &whole.pixels[(row * columns + tile % columns) * line]);
    }
  }
  return whole;
}

}  // namespace

void TensorBoardLog::log_samples(const Data& data) {
  if (data.table || data.train.empty()) return;
  std::vector<Image> tiles;
  for (const int64_t row : evenly_spaced(data.train.rows, kSampleRows * kSampleColumns)) {
    tiles.push_back(thumbnail(data, *data.train.dataset, row));
  }
  events_.add_image(first_step_, "samples", mosaic(tiles));
}

void TensorBoardLog::log_progress(const Progress& progress) {
  std::map<std::string, double> scalars = scalars_of(progress.score, "train");
  scalars["learning_rate"] = progress.learning_rate;
  scalars["gradient_norm"] = progress.gradient_norm;
  if (progress.samples_per_second > 0) scalars["samples_per_second"] = progress.samples_per_second;  // Once timed.
  events_.add_scalars(progress.step, scalars);
}

void TensorBoardLog::log_score(int64_t step, const std::string& split, const Score& score) {
  events_.add_scalars(step, scalars_of(score, split));
}

void TensorBoardLog::log_weights(int64_t step, const Module& network) {
  for (const Parameter* parameter : network.parameters()) {
    Histogram histogram;
    for_each_piece(parameter->value, [&](const Tensor& piece, int64_t /*first*/) { histogram.add(piece.download()); });
    events_.add_histogram(step, "weights/" + parameter->name, histogram);
  }
}

}  // namespace ringlet
