#pragma once

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/data/splits.h"

namespace ringlet {

// CSV files with an image on each row, as Kaggle has them. Files without labels become `unlabelled`, whatever their
// split. It is left to the caller to count the classes and to hold out rows.
Data load_pixel_csv(const SplitFiles& files, const DataOptions& options);

}  // namespace ringlet
