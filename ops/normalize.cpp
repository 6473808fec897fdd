#include "kernels/backend.h"
#include "ops/checks.h"

namespace ringlet {

Tensor normalize(Context& cx, const Tensor& x, const Normalization& normalization) {
  Op op(cx, "normalize", {x});
  op.expect(x, "the input", "NHWC");
  const auto& [mean, deviation] = normalization;
  const int64_t channels = std::ssize(mean);
  const bool is_grey_or_colour = channels == 1 || channels == Standardize::kColours;
  if (!is_grey_or_colour || deviation.size() != mean.size() || (x.size(3) != channels && x.size(3) != 1)) {
    throw op.error("{} means and {} deviations do not suit {}; it takes grey or colour images", channels,
                   deviation.size(), to_string(x.shape()));
  }
  op.trace_as(traced::Normalize{normalization});

  Standardize standardize;
  std::ranges::copy(mean, standardize.mean);
  std::ranges::copy(deviation, standardize.deviation);
  const Tensor y = cx.empty({x.size(0), x.size(1), x.size(2), channels});
  cx.backend().batch().standardize(standardize, x.view(), y.view());
  return op.finish(y);
}

}  // namespace ringlet
