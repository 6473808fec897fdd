#include "train/inference/rows.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <variant>

#include "engine/errors.h"
#include "io/data/paths.h"
#include "io/image/formats.h"

namespace ringlet {
namespace {

using Reading = std::variant<Sample, Error>;  // No exception may leave an OpenMP loop.

std::vector<Reading> read_in_parallel(const Rows& rows, Span range, int threads) {
  std::vector<Reading> readings(range.size());
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (int64_t row = range.begin; row < range.end; ++row) {
    try {
      readings[row - range.begin] = rows.read(row);
    } catch (const std::exception& exception) {
      readings[row - range.begin] = as_error(exception);
    }
  }
  return readings;
}

std::string read_file(const std::string& path) {
  const uintmax_t size = std::filesystem::file_size(path);
  if (size > kMaxPhotoBytes) throw bad_input("{}: an image file may have at most {} bytes", path, kMaxPhotoBytes);
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    throw bad_input("{}: {}", path, std::strerror(errno));
  return bytes;
}

bool is_image_file(const std::string& path) { return has_image_name(path) && std::filesystem::is_regular_file(path); }

Rows rows_of_images(const std::vector<std::string>& paths, const ModelDescription& model) {
  return {std::ssize(paths),
          [paths, &model](int64_t row) { return sample_of(decode_image(read_file(paths[row]), paths[row]), model); },
          [paths](int64_t row) { return paths[row]; }};
}

}  // namespace

DataOptions suited_to(const ModelDescription& model, DataOptions options) {
  options.model = &model;
  options.image_side = model.problem.height;
  if (model.table) {
    options.table = true;
    options.target = model.table->target.name;
    options.log_target = model.table->log_target;
  }
  return options;
}

Rows rows_of(const Data& data, const Split& split, const ModelDescription& model) {
  if (data.table.has_value() != model.table.has_value()) {
    throw bad_input("{}: holds {}, but the model takes {}", data.location, data.table ? "a table" : "images",
                    model.table ? "a table" : "images");
  }
  const auto shared = std::make_shared<const Split>(split);
  const auto read = [shared, &model, size = Extent(data.height, data.width),
                     channels = data.channels](int64_t place) -> Sample {
    const int64_t row = shared->rows[place];
    if (model.table) {
      std::vector<float> numbers(model.problem.features);
      shared->dataset->read(row, {reinterpret_cast<uint8_t*>(numbers.data()), numbers.size() * sizeof(float)});
      return {.numbers = std::move(numbers)};
    }
    Image image{size, channels, std::vector<uint8_t>(size.area() * channels)};
    shared->dataset->read(row, image.pixels);
    return {.image = fit_image(std::move(image), size, model.problem.channels)};
  };
  return {split.size(), read, [shared](int64_t place) { return shared->dataset->where(shared->rows[place]); }};
}

std::vector<Rows> rows_to_predict(const std::vector<std::string>& paths, const ModelDescription& model,
                                  const DataOptions& options) {
  DataOptions for_model = suited_to(model, options);
  for_model.purpose = Purpose::prediction;
  std::vector<Rows> all;
  for (auto path = paths.begin(); path != paths.end();) {
    // Image files that follow one another, as from a shell's *.png, share their batches.
    if (const auto end = std::find_if_not(path, paths.end(), is_image_file); end != path && !model.table) {
      all.push_back(rows_of_images({path, end}, model));
      path = end;
    } else {
      const Data data = load_data(*path++, for_model);
      for (const std::string& warning : data.warnings) fmt::print(stderr, "Warning: {}\n", warning);
      all.push_back(rows_of(data, data.unlabelled, model));
    }
  }
  return all;
}

void run_rows(Predictor& predictor, const Rows& rows, bool skip_bad,
              const std::function<void(int64_t row, const Outputs&)>& visit) {
  for (int64_t first = 0; first < rows.count; first += predictor.largest_batch()) {
    const Span range{first, std::min(first + predictor.largest_batch(), rows.count)};
    std::vector<Reading> readings = read_in_parallel(rows, range, predictor.threads());

    std::vector<Sample> batch;
    std::vector<int64_t> places;
    for (int64_t i = 0; i < range.size(); ++i) {
      if (const Error* error = std::get_if<Error>(&readings[i])) {
        if (!skip_bad) throw Error(*error);
        fmt::print(stderr, "Skipped {}\n", error->what());
      } else {
        batch.push_back(std::get<Sample>(std::move(readings[i])));
        places.push_back(first + i);
      }
    }

    const std::vector<Outputs> outputs = predictor.run(batch);
    for (size_t i = 0; i < outputs.size(); ++i) visit(places[i], outputs[i]);
  }
}

}  // namespace ringlet
