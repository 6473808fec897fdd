#include "engine/op.h"
#include "ops/ops.h"

namespace ringlet {

Tensor prepare_batch(Context& cx, const Tensor& bytes, Extent size) {
  Op op(cx, "prepare_batch", {bytes});
  op.expect(bytes, "the input", "NHWC", DType::u8);
  if (size.h < 1 || size.w < 1) throw op.error("images cannot be resized to {}x{}", size.h, size.w);

  const PrepareBatch batch{bytes.images(), size};
  const Tensor images = cx.empty(shape_of(batch.out()));
  cx.backend().prepare_batch(batch, bytes.view(), images.view());
  return op.finish(images);
}

}  // namespace ringlet
