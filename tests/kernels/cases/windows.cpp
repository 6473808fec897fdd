// Cases for pooling and resizing.
#include "tests/kernels/cases/operands.h"

namespace ringlet::cases {
namespace {

// For a mean of values near 1, each of which is rounded once more as it is weighted.
constexpr double kMeanTolerance = 2 * kFewRoundings;

std::string pool_text(const AvgPool& pool) {
  return text(pool.in) + (pool.is_adaptive() ? " to " + text(pool.adaptive) : " by " + text(pool.window));
}

}  // namespace

Case max_pool_forward(const MaxPool& pool) {
  const View x = matrix(pool.in);
  const View y = matrix(pool.out());
  const View winners = as(DType::u8, y);
  return {
      .kernel = "max_pool_forward",
      .detail = text(pool.in) + " by " + text(pool.window),
      .descriptor = pool,
      .operands = {input("x", x), output("y", y, kExact), output("winners", winners, kExact)},
      .call =
          [=](Backend& backend, const Arguments& args) {
            backend.pooling().max_forward(pool, args["x"], args["y"], args["winners"]);
          },
      .traffic = x.bytes() + y.bytes() + winners.bytes(),
      .fixed_traffic = winners.bytes(),
  };
}

Case max_pool_backward(const MaxPool& pool, Write mode) {
  Case test = max_pool_forward(pool);
  test.kernel = "max_pool_backward";
  test.detail += text(mode);
  test.operands.push_back(input("dy", matrix(pool.out())));
  test.operands.push_back(output("dx", matrix(pool.in), sum_tolerance(pool.window.size.area()), mode));
  test.prepare = test.call;
  test.call = [=](Backend& backend, const Arguments& args) {
    backend.pooling().max_backward(pool, args["dy"], args["winners"], args.slot("dx"));
  };
  return test;
}

Case avg_pool_forward(const AvgPool& pool) {
  return {
      .kernel = "avg_pool_forward",
      .detail = pool_text(pool),
      .descriptor = pool,
      .operands = {input("x", matrix(pool.in)), output("y", matrix(pool.out()), kMeanTolerance)},
      .call = [=](Backend& backend,
                  const Arguments& args) { backend.pooling().avg_forward(pool, args["x"], args["y"]); },
      .traffic = matrix(pool.in).bytes() + matrix(pool.out()).bytes(),
  };
}

Case avg_pool_backward(const AvgPool& pool, Write mode) {
  const int64_t outputs_per_input = ceil_div(pool.out().pixels(), pool.in.pixels());
  return {
      .kernel = "avg_pool_backward",
      .detail = pool_text(pool) + text(mode),
      .descriptor = pool,
      .operands = {input("dy", matrix(pool.out())),
                   output("dx", matrix(pool.in), kMeanTolerance * static_cast<double>(outputs_per_input), mode)},
      .call = [=](Backend& backend,
                  const Arguments& args) { backend.pooling().avg_backward(pool, args["dy"], args.slot("dx")); },
      .traffic = matrix(pool.in).bytes() + matrix(pool.out()).bytes(),
  };
}

Case prepare_batch(const PrepareBatch& batch, int64_t data_set) {
  const View bytes = as(DType::u8, matrix(batch.in));
  const View images = matrix(batch.out());
  Case test{
      .kernel = "prepare_batch",
      .detail = text(batch.in) + " to " + text(batch.size) + text_if(data_set > 0, fmt::format("of {}", data_set)) +
                text_if(batch.augmentation.any(), fmt::format("crop {} flip {} shift {}", batch.augmentation.crop,
                                                              batch.augmentation.flip, batch.augmentation.shift)),
      .descriptor = batch,
      .operands = {input("bytes", bytes, integers(0, 255)), output("images", images, kMeanTolerance),
                   struct_input("state", StepState{.seed = 5, .step = 3, .first_sample = 2})},
      .call =
          [=](Backend& backend, const Arguments& args) {
            backend.batch().prepare({batch.in, batch.size, args.pointer<int32_t>("picks"), batch.augmentation,
                                     args.pointer<StepState>("state")},
                                    args["bytes"], args["images"]);
          },
      .traffic = bytes.bytes() + images.bytes(),
      .fixed_traffic = bytes.bytes(),
  };
  if (data_set > 0) {
    test.operand("bytes").shape.rows = data_set * batch.in.h * batch.in.w;
    test.operands.push_back(input("picks", as(DType::i32, flat(batch.in.n)), integers(0, data_set - 1)));
  }
  return test;
}

Case standardize(View x, int64_t channels) {
  const View y = matrix(x.rows, channels);
  return {
      .kernel = "standardize",
      .detail = text(x) + " to " + text(y),
      .operands = {input("x", x, uniform(0, 1)), output("y", y, kMeanTolerance)},
      .call =
          [](Backend& backend, const Arguments& args) {
            backend.batch().standardize({{0.5F, 0.2F, 0.7F}, {0.3F, 0.5F, 1}}, args["x"], args["y"]);
          },
      .traffic = x.bytes() + y.bytes(),
  };
}

}  // namespace ringlet::cases
