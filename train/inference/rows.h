// Runs a saved model over many inputs, a batch at a time.
#pragma once

#include <functional>
#include <string>

#include "io/data/dataset.h"
#include "train/inference/predictor.h"

namespace ringlet {

// Inputs that are read by their number, on several threads at once.
struct Rows {
  int64_t count = 0;
  std::function<Sample(int64_t)> read;
  std::function<std::string(int64_t)> where;
};

// `options`, with all that the model settles filled in. The model must outlive them.
DataOptions suited_to(const ModelDescription& model, DataOptions options);

// The model must outlive the results of these two.
Rows rows_of(const Data& data, const Split& split, const ModelDescription& model);
// From image files, folders, globs and data files, in the order given. All are opened before any is predicted.
std::vector<Rows> rows_to_predict(const std::vector<std::string>& paths, const ModelDescription& model,
                                  const DataOptions& options);

// Visits the rows in order. One that cannot be read is an error, or with `skip_bad` a line on stderr.
void run_rows(Predictor& predictor, const Rows& rows, bool skip_bad,
              const std::function<void(int64_t row, const Outputs&)>& visit);

}  // namespace ringlet
