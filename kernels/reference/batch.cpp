#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"
#include "kernels/resize.h"

namespace ringlet::reference {
namespace {

struct ReferenceBatch final : BatchKernels {
  void prepare(const PrepareBatch& batch, View bytes, View images) override {
    define(overwrite(images), batch.out(), [&](int64_t n, int64_t p, int64_t q, int64_t c) {
      const ResizeTaps rows(p, batch.in.h, batch.size.h);
      const ResizeTaps cols(q, batch.in.w, batch.size.w);
      const auto weight = [&](int64_t y, int64_t x) { return double{rows.weight(y)} * cols.weight(x); };
      const double sum = sum_over(rows.span(), cols.span(), [&](int64_t y, int64_t x) {
        return weight(y, x) * bytes.row<uint8_t>(batch.in.pixel(batch.source(n), y, x))[c];
      });
      return sum / sum_over(rows.span(), cols.span(), weight) / 255;
    });
  }
};

}  // namespace

std::unique_ptr<BatchKernels> batch_kernels() { return std::make_unique<ReferenceBatch>(); }

}  // namespace ringlet::reference
