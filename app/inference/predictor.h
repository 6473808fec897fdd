#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "dist/job/placement.h"
#include "engine/parameters.h"
#include "io/image/image.h"
#include "io/model/description.h"

namespace ringlet {

// One input, in either of two forms.
struct Sample {
  Image image;                 // Bytes with the network's channels, which prepare_batch scales and resizes.
  std::vector<float> numbers;  // Or just what the network takes: a table's encoded row, or pixels from 0 to 1.
};

// A decoded image of any size. One that is like the training images is treated exactly as they were.
Sample sample_of(Image image, const ModelDescription& model);

using Outputs = std::vector<float>;  // For one sample: the logits, or a regression's one number.

// A saved model, loaded in fp32. Every command reaches the network through this class, so they cannot disagree.
// For one thread at a time.
class Predictor {
 public:
  // `models` must have the network that the file names. With no threads given, it takes all the cores. Pixel
  // rules that are `given` replace the model's own.
  Predictor(const std::filesystem::path& file, const std::vector<Model>& models, DeviceChoice device, int threads = 0,
            const PixelRules& given = {});

  const ModelDescription& description() const { return description_; }
  int threads() const { return placement_.threads; }

  // How many of some samples make the next batch: a power of two, because the pool keeps blocks for every size it sees.
  int64_t batch_within(int64_t samples) const;
  int64_t largest_batch() const { return batch_within(INT64_MAX); }

  // Takes any number, in as many batches as that needs.
  std::vector<Outputs> run(std::span<const Sample> samples);

  void export_to_onnx(const std::filesystem::path& file);

 private:
  Tensor input_of(std::span<const Sample> batch);

  ModelDescription description_;
  std::unique_ptr<Module> network_;
  Placement placement_;
  Context cx_;
  Parameters parameters_;
};

}  // namespace ringlet
