#include "app/inference/rows.h"

#include <algorithm>
#include <filesystem>
#include <variant>

#include "engine/errors.h"
#include "io/formats/format.h"
#include "io/formats/load.h"
#include "kernels/cpu/threads.h"

namespace ringlet {
namespace {

using Reading = std::variant<Sample, Error>;  // No exception may leave a task.

std::vector<Reading> read_in_parallel(const Rows& rows, Span range, int threads) {
  std::vector<Reading> readings(range.size());
  cpu::Threads(threads).run(range.size(), [&](int64_t i) {
    try {
      readings[i] = rows.read(range.begin + i);
    } catch (const std::exception& exception) {
      readings[i] = as_error(exception);
    }
  });
  return readings;
}

bool is_image_file(const std::string& path) {
  return kImageFormat.has_name(path) && std::filesystem::is_regular_file(path);
}

Rows rows_of_images(const std::vector<std::string>& paths, const ModelDescription& model) {
  return {std::ssize(paths),
          [paths, &model](int64_t row) {
            return sample_of(decode_image(read_photo(paths[row]), paths[row], model.pixels, model.problem.channels),
                             model);
          },
          [paths](int64_t row) { return paths[row]; }};
}

}  // namespace

Data load_for(const ModelDescription& model, Purpose purpose, const std::string& path, DataOptions options) {
  if (model.table && (options.skip_bad_images || !options.image_feature.empty() || !options.label_feature.empty()))
    throw bad_input("--skip-bad-images, --image-feature and --label-feature are for images, and this model takes rows");
  options.purpose = purpose;
  options.model = &model;
  Data data = load_data(path, options);
  for (const std::string& warning : data.warnings) fmt::print(stderr, "Warning: {}\n", warning);
  return data;
}

Rows rows_of(const Data& data, const Split& split) {
  const auto shared = std::make_shared<const Split>(split);
  const Image blank{{data.height, data.width}, data.channels};
  const auto read = [shared, blank, is_table = data.table.has_value(), bytes = data.sample_bytes()](int64_t place) {
    Sample sample{.image = blank};
    is_table ? sample.numbers.resize(bytes / sizeof(float)) : sample.image.pixels.resize(bytes);
    uint8_t* to = is_table ? reinterpret_cast<uint8_t*>(sample.numbers.data()) : sample.image.pixels.data();
    shared->dataset->read(shared->rows[place], std::span(to, bytes));
    return sample;
  };
  Rows rows{.count = split.size(),
            .read = read,
            .where = [shared](int64_t place) { return shared->dataset->where(shared->rows[place]); },
            .id_column = data.id_column,
            .id = [shared](int64_t place) { return shared->dataset->id(shared->rows[place]); }};
  if (data.table)
    rows.unknown_levels = [shared](int64_t place) { return shared->dataset->unknown_levels(shared->rows[place]); };
  return rows;
}

std::vector<Rows> rows_to_predict(const std::vector<std::string>& paths, const ModelDescription& model,
                                  const DataOptions& options) {
  std::vector<Rows> all;
  for (auto path = paths.begin(); path != paths.end();) {
    // Image files that follow one another, as from a shell's *.png, share their batches.
    if (const auto end = std::find_if_not(path, paths.end(), is_image_file); end != path && !model.table) {
      all.push_back(rows_of_images({path, end}, model));
      path = end;
    } else if (const Listing listing = list_data(*path, model.table.has_value());
               listing.format == &kImageFormat && !model.table) {
      // One by one too, so that an image gives the same answer whatever lies beside it.
      all.push_back(rows_of_images({listing.files.begin(), listing.files.end()}, model));
      ++path;
    } else {
      const Data data = load_for(model, Purpose::prediction, *path++, options);
      all.push_back(rows_of(data, data.unlabelled));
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
        if (!skip_bad || error->cause() != Error::Cause::bad_input) throw Error(*error);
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
