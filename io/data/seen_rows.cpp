#include "io/data/seen_rows.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "engine/errors.h"

namespace ringlet {
namespace {

constexpr size_t kMostFilterBytes = 128 << 10;

// The byte, and the bit in it. A filter's size is a power of two, so a small one repeated end to end is a large one.
std::pair<size_t, int> bit_for(uint64_t row, const std::string& filter) {
  const uint64_t mixed = row * 0x9E3779B97F4A7C15 >> 40;  // A CRC is linear, so rows on a grid would collide in step.
  return {mixed / 8 % filter.size(), 1 << mixed % 8};
}

double share_of_set_bits(const std::string& filter) {
  int64_t set = 0;
  for (const unsigned char byte : filter) set += std::popcount(byte);
  return static_cast<double>(set) / static_cast<double>(8 * filter.size());
}

// Chernoff: of n tries that each hit with this chance, as large a share hits at most exp(-n * divergence) of the time.
double divergence(double share, double chance) {
  const auto term = [](double found, double expected) { return found > 0 ? found * std::log(found / expected) : 0; };
  return term(share, chance) + term(1 - share, 1 - chance);
}

}  // namespace

uint64_t sum_of(std::span<const uint64_t> rows) { return std::accumulate(rows.begin(), rows.end(), uint64_t{0}); }

SeenRows::SeenRows(std::vector<uint64_t> train, std::span<const uint64_t> held_out)
    : drawn_from(sum_of(train) + sum_of(held_out)),
      trained_on(sum_of(train)),
      filter(std::min(std::bit_ceil((train.size() + 1) / 2), kMostFilterBytes), '\0') {
  std::ranges::sort(train);
  for (size_t i = 0; i < train.size(); ++i) {
    const auto [byte, bit] = bit_for(train[i], filter);
    filter[byte] = static_cast<char>(filter[byte] | bit);
    if ((i > 0 && train[i - 1] == train[i]) || (i + 1 < train.size() && train[i + 1] == train[i])) ++twins;
  }
  twins /= static_cast<double>(train.size());
}

void SeenRows::inherit(const SeenRows& earlier) {
  while (filter.size() < earlier.filter.size()) filter += filter;
  for (size_t i = 0; i < filter.size(); ++i)
    filter[i] = static_cast<char>(filter[i] | earlier.filter[i % earlier.filter.size()]);
  twins = std::max(twins, earlier.twins);
}

double SeenRows::share_among(std::vector<uint64_t> rows) const {
  constexpr double kStrayCopies = 0.01;  // Published sets have a few rows in two splits.
  constexpr double kOneInAMillion = 14;  // -log(1e-6)
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  const auto matches = std::ranges::count_if(rows, [&](uint64_t row) {
    const auto [byte, bit] = bit_for(row, filter);
    return (filter[byte] & bit) != 0;
  });
  if (matches == 0) return 0;

  const auto count = static_cast<double>(rows.size());
  const double share = static_cast<double>(matches) / count;
  const double false_matches = share_of_set_bits(filter);
  const double chance = 1 - (1 - false_matches) * (1 - twins) * (1 - kStrayCopies);
  if (share <= chance || count * divergence(share, chance) < kOneInAMillion) return 0;
  return (share - false_matches) / (1 - false_matches);
}

void to_json(nlohmann::json& json, const SeenRows& seen) {
  json = {{"val_split", seen.val_split},   {"seed", seen.seed},   {"drawn_from", seen.drawn_from},
          {"trained_on", seen.trained_on}, {"twins", seen.twins}, {"filter", absl::Base64Escape(seen.filter)}};
}

void from_json(const nlohmann::json& json, SeenRows& seen) {
  json.at("val_split").get_to(seen.val_split);
  json.at("seed").get_to(seen.seed);
  json.at("drawn_from").get_to(seen.drawn_from);
  json.at("trained_on").get_to(seen.trained_on);
  json.at("twins").get_to(seen.twins);
  if (!absl::Base64Unescape(json.at("filter").get<std::string>(), &seen.filter) ||
      !std::has_single_bit(seen.filter.size()))
    throw bad_input("the filter of its training rows is not a power of two bytes in base64");
}

}  // namespace ringlet
