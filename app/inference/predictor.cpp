#include "app/inference/predictor.h"

#include <algorithm>
#include <bit>

#include "engine/errors.h"
#include "io/model/file.h"
#include "io/model/onnx/export.h"
#include "kernels/backend.h"
#include "ops/ops.h"
#include "train/plan/devices.h"
#include "train/run/network.h"

namespace ringlet {
namespace {

constexpr int64_t kMostSamples = 128;     // In a batch.
constexpr int64_t kMostPixels = 1 << 20;  // In a batch: 16 images of 224x224.

std::unique_ptr<Module> network_of(const ModelDescription& description, const std::vector<Model>& models,
                                   const std::string& file) {
  const auto model = std::ranges::find(models, description.model, &Model::name);
  if (model == models.end()) {
    throw bad_input("{}: its network is \"{}\", which this program does not have; use the program that trained it",
                    file, description.model);
  }
  if (model->for_tables != description.problem.is_table())
    throw bad_input("{}: its metadata is damaged: {} does not take the input that it describes", file, model->name);
  return build_network(*model, description.problem);
}

}  // namespace

Sample sample_of(Image image, const ModelDescription& model) {
  const Problem& problem = model.problem;
  const Extent size = image.size == model.source_size ? image.size : Extent(problem.height, problem.width);
  return {.image = fit_image(std::move(image), size, problem.channels)};
}

Predictor::Predictor(const std::filesystem::path& file, const std::vector<Model>& models, DeviceChoice device,
                     int threads, const PixelRules& given)
    : description_(read_description(file)),
      network_(network_of(description_, models, file.string())),
      placement_(place_alone(device, threads)),
      cx_(Context(make_backend(placement_)).for_inference()),
      parameters_(cx_, *network_, {}) {
  require_same_ops(file.string(), description_.network, op_lines(trace_of(cx_, *network_, description_.problem)),
                   "use the program that trained it");
  load_weights(file, *network_);
  network_->fold();
  if (description_.table && (given.background || given.pixel_max))
    throw bad_input("--background and --pixel-max are for images, and this model takes a table's rows");
  if (given.background) description_.pixels.background = given.background;
  if (given.pixel_max) description_.pixels.pixel_max = given.pixel_max;
}

int64_t Predictor::batch_within(int64_t samples) const {
  const Problem& problem = description_.problem;
  const int64_t pixels = problem.is_table() ? problem.features : problem.height * problem.width;
  const int64_t most = std::clamp<int64_t>(kMostPixels / pixels, 1, kMostSamples);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(samples, most)));
}

// Filled a sample at a time, so that one batch can mix both forms and several sizes.
Tensor Predictor::input_of(std::span<const Sample> batch) {
  const Problem& problem = description_.problem;
  const Shape one = problem.input(1);
  Tensor input = cx_.empty(problem.input(std::ssize(batch)));
  for (int64_t i = 0; i < std::ssize(batch); ++i) {
    const auto& [image, numbers] = batch[i];
    const Tensor place = input.detached_part(i * stored_count(one), one);
    if (image.pixels.empty()) {
      place.upload(numbers);
      continue;
    }
    const Tensor bytes = cx_.empty({1, image.size.h, image.size.w, problem.channels}, DType::u8);
    bytes.upload(image.pixels);
    const Tensor prepared = prepare_batch(cx_, bytes, {problem.height, problem.width});
    cx_.backend().copy(prepared.view(), place.view());
  }
  return input;
}

std::vector<Outputs> Predictor::run(std::span<const Sample> samples) {
  const int64_t width = description_.problem.outputs();
  std::vector<Outputs> outputs;
  while (!samples.empty()) {
    const int64_t count = batch_within(std::ssize(samples));
    cx_.begin_step({.samples = count});
    const Tensor output = network_->forward(cx_, input_of(samples.first(count)));
    if (output.shape() != Shape{count, width})
      throw failure("{} gives {}, not [{}, {}]", description_.model, to_string(output.shape()), count, width);

    const std::vector<float> rows = output.download();
    for (auto row = rows.begin(); row != rows.end(); row += width) outputs.emplace_back(row, row + width);
    samples = samples.subspan(count);
  }
  return outputs;
}

void Predictor::export_to_onnx(const std::filesystem::path& file) { export_onnx(file, cx_, *network_, description_); }

}  // namespace ringlet
