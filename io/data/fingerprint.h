// Data is known by its content, never by its path.
#pragma once

#include <string>
#include <vector>

#include "io/data/dataset.h"

namespace ringlet {

// Of each row's input, without its label.
using RowChecksums = std::vector<uint64_t>;
RowChecksums row_checksums(const Data& data, const Split& split);

struct DataChecksums {
  RowChecksums train;
  RowChecksums validation;
  RowChecksums test;
};
DataChecksums data_checksums(const Data& data);

// In words: the counts, the shape, and a checksum of every row and label, of the classes and of a table's encoding.
// Ranks compare it, and checkpoints store it: with other wording, no earlier run could be resumed.
struct Fingerprint {
  std::string training;  // With the validation rows.
  std::string test;
};
Fingerprint fingerprint(const Data& data, const DataChecksums& rows);

// What version 1 of the checkpoints has instead of Fingerprint::training. It covers 32 samples a split.
std::string sampled_fingerprint(const Data& data);

}  // namespace ringlet
