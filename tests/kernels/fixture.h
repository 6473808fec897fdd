#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/kernels/cases/table.h"

namespace ringlet::cases {

enum class Device { reference, cpu, cuda };

// The values of operands by name, row by row and without padding.
using Values = std::map<std::string, std::vector<double>>;

class KernelTest : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override;

  // The CPU counts as several back ends: one for each instruction set that the machine has, and two thread counts.
  void for_each_backend(const std::function<void(Backend&)>& use) const;

  // Expects the reference's results, and the same bits from a second run.
  void check(const Case& test) const;

  // The same with these inputs, and these outputs in place of the reference's.
  void check(Case test, const Values& inputs, const Values& outputs) const;

  Write any_mode() { return dice.one_of({Write::overwrite, Write::accumulate}); }
  Act any_act() { return dice.one_of({Act::none, Act::relu}); }
  int64_t any_channels() { return dice.one_of({1, 2, 3, 4, 5, 8, 10, 16, 30, 33, 64, 110}); }
  Extent any_extent(int64_t low, int64_t high) { return {dice.between(low, high), dice.between(low, high)}; }

  // A pooling window that fits these images, with at most half its size as padding.
  Window any_pool(const Images& in);

  Dice dice;
};

// Small enough for a simulated GPU.
class Kernels : public KernelTest {};

// Across cache blocks, tiles, chunks of images and split sums.
class LargeKernels : public KernelTest {};

// Worked out by hand, so they test the reference too.
class KnownAnswers : public KernelTest {};

}  // namespace ringlet::cases
