// Runs a saved model over many inputs, a batch at a time.
#pragma once

#include <functional>
#include <string>

#include "app/inference/predictor.h"
#include "io/data/dataset.h"
#include "io/data/options.h"

namespace ringlet {

// Inputs that are read by their number, on several threads at once.
struct Rows {
  int64_t count = 0;
  std::function<Sample(int64_t)> read;
  std::function<std::string(int64_t)> where;
  std::string id_column;  // Empty unless they are a table's rows, and it has one.
  std::function<std::string(int64_t)> id;
  std::function<std::vector<std::string>(int64_t)> unknown_levels;  // Unset for images.
};

// load_data for a saved model. Its warnings go to stderr.
Data load_for(const ModelDescription& model, Purpose purpose, const std::string& path, DataOptions options);

Rows rows_of(const Data& data, const Split& split);

// From image files, folders, globs and data files, in the order given. All are opened before any is predicted.
// The model must outlive the result.
std::vector<Rows> rows_to_predict(const std::vector<std::string>& paths, const ModelDescription& model,
                                  const DataOptions& options);

// Visits the rows in order. One that cannot be read is an error, or with `skip_bad` a line on stderr.
void run_rows(Predictor& predictor, const Rows& rows, bool skip_bad,
              const std::function<void(int64_t row, const Outputs&)>& visit);

}  // namespace ringlet
