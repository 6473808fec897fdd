#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

namespace ringlet {

// What a model remembers of the rows that it was trained on, so that no score is of those by mistake.
// A row is known by its checksum: see fingerprint.h.
struct SeenRows {
  // With these, the same data has the same rows held out again.
  double val_split = 0;
  uint64_t seed = 0;

  // Sums of checksums, which are the same in any order.
  uint64_t drawn_from = 0;  // The training rows, and any that were held out of them.
  uint64_t trained_on = 0;

  // A Bloom filter, in which each training row sets one bit. With 4 to 8 bits a row it tells whether many rows of a
  // file were trained on, and is too coarse to tell that of any one.
  std::string filter;
  double twins = 0;  // The share of training rows that have an equal: how often a new row equals one of them.

  SeenRows() = default;
  SeenRows(std::vector<uint64_t> train, std::span<const uint64_t> held_out);

  // For a model that started from another's weights.
  void inherit(const SeenRows& earlier);

  // About what share of these rows was trained on, or 0 if chance explains as many as match.
  double share_among(std::vector<uint64_t> rows) const;
};

uint64_t sum_of(std::span<const uint64_t> rows);

void to_json(nlohmann::json& json, const SeenRows& seen);
void from_json(const nlohmann::json& json, SeenRows& seen);

}  // namespace ringlet
