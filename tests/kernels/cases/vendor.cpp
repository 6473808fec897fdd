#include "tests/kernels/cases/vendor.h"

#include <cmath>

namespace ringlet::cases {
namespace {

constexpr double kTransformSlack = 10;

// A sum of products of values from -1 to 1 stays below 3 sqrt(terms), and rounding moves it by at most 2^-8 of that.
double coarse_rounding(int64_t terms) { return 0x3p-8 * std::sqrt(static_cast<double>(terms)); }

}  // namespace

Case with_vendor_rounding(Case test, Precision precision) {
  const auto* conv = std::get_if<Conv>(&test.descriptor);
  if (conv == nullptr) return test;

  // A bias may be added to sums that are rounded already, which would change a pool's ties. Backward never reads it.
  if (test.kernel == "conv_backward") {
    std::erase_if(test.operands, [](const Operand& operand) { return operand.name == "bias"; });
  }
  const int64_t taps = conv->window.size.area();
  const std::map<std::string, int64_t> terms{
      {"y", taps * conv->in.c}, {"dx", taps * conv->filters}, {"dw", conv->unpooled().pixels()}};
  for (Operand& operand : test.operands) {
    if (operand.tolerance == 0 || !terms.contains(operand.name)) continue;
    operand.tolerance *= kTransformSlack;
    if (precision != Precision::fp32) operand.tolerance += coarse_rounding(terms.at(operand.name));
  }
  return test;
}

}  // namespace ringlet::cases
