#include "engine/op.h"
#include "kernels/backend.h"
#include "ops/ops.h"

namespace ringlet {

Tensor prepare_batch(Context& cx, const Tensor& bytes, Extent size, const Tensor& picks,
                     const Augmentation& augmentation) {
  Op op(cx, "prepare_batch", {bytes, picks});
  op.expect(bytes, "the input", "NHWC", DType::u8);
  if (size.h < 1 || size.w < 1) throw op.error("images cannot be resized to {}x{}", size.h, size.w);
  const bool crop_is_share = augmentation.crop > 0 && augmentation.crop <= 1;
  if (!crop_is_share || augmentation.shift < 0 || augmentation.shift >= std::min(size.h, size.w)) {
    throw op.error("a crop must be above 0 and up to 1, and a shift from 0 to less than a side, not {} and {}",
                   augmentation.crop, augmentation.shift);
  }
  if (picks) op.expect(picks, "the picks", "N1", DType::i32);

  PrepareBatch batch{bytes.images(), size, picks.view().row<int32_t>(), augmentation,
                     augmentation.any() ? cx.step() : nullptr};
  if (picks) batch.in.n = picks.size(0);
  const Tensor images = cx.empty(shape_of(batch.out()));
  cx.backend().batch().prepare(batch, bytes.view(), images.view());
  return op.finish(images);
}

}  // namespace ringlet
