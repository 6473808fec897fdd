// A case for every kernel of Backend. Operands are named as the kernel's parameters are.
#pragma once

#include "tests/kernels/cases/case.h"

namespace ringlet::cases {

// Shapes of f32 operands. at_precision() makes a case for another precision.
constexpr View matrix(int64_t rows, int64_t cols) { return {nullptr, DType::f32, rows, cols, pitch_of(cols)}; }
constexpr View matrix(const Images& images) { return matrix(images.pixels(), images.c); }
constexpr View flat(int64_t count) { return {nullptr, DType::f32, 1, count, count}; }

// The networks' windows: two that keep an image's size, and two pools.
constexpr Window kSame3{3, 1, 1};
constexpr Window kSame5{5, 1, 2};
constexpr Window kPool2{2, 2};
constexpr Window kPool3{3, 2};

struct MatmulOptions {
  bool bias = false;
  Write mode = Write::overwrite;
  int64_t padding = -1;     // Elements after each row of a, b and c. Negative: as pitch_of() has it.
  bool f32_output = false;  // c is a weight gradient, so f32 at every precision.
};

struct ConvBackwardOptions {
  bool bias = true;
  Write dx = Write::overwrite;
  Write dw = Write::overwrite;
  Write dbias = Write::overwrite;
};

Case matmul(const Matmul& matmul, const MatmulOptions& options = {});
Case conv_forward(const Conv& conv, bool bias = true);
Case conv_backward(const Conv& conv, const ConvBackwardOptions& options = {});
ConvViews conv_views(const Arguments& arguments);

// The back end's forward pass, unless that is Winograd's, which keeps neither ties nor zeros exact. Then a direct one
// stands in, so that backward starts from the same winners and gates as the reference's.
void exact_conv_forward(Backend& backend, const Conv& conv, const ConvViews& views, void* workspace);

Case max_pool_forward(const MaxPool& pool);
Case max_pool_backward(const MaxPool& pool, Write mode = Write::overwrite);
Case avg_pool_forward(const AvgPool& pool);
Case avg_pool_backward(const AvgPool& pool, Write mode = Write::overwrite);
// With `data_set` images to pick the batch from, or 0 for a batch that is in order.
Case prepare_batch(const PrepareBatch& batch, int64_t data_set = 0);
Case standardize(View x, int64_t channels);

struct NormCaseOptions {
  Act act = Act::relu;
  bool residual = false;
  bool learns = true;
  int64_t valid = INT64_MAX;      // Images. The others only pad the batch.
  bool among_ranks = false;       // As the second of three, of which the last is empty.
  float centre = 0;               // Of x.
  Write mode = Write::overwrite;  // Of the gradients.
};

// Both kernels of the direction.
Case norm_forward(const Images& in, const NormCaseOptions& options = {});
Case norm_backward(const Images& in, const NormCaseOptions& options = {});

Case copy(View shape);
Case zero(View shape);
Case convert(View shape, DType to);
Case add(View shape);
Case bias_act(View shape, bool bias, Act act);
Case relu_backward(View shape, Write mode = Write::overwrite);
Case dropout(View shape, const Dropout& dropout, const StepState& state, Write mode = Write::overwrite);
Case column_sums(View shape, Write mode = Write::overwrite);
Case sum_squares(View shape, Write mode = Write::overwrite);

struct LossOptions {
  float spread = 4;               // Logits lie within this distance of 0.
  bool masked = false;            // Some rows have no label.
  Write mode = Write::overwrite;  // Of dlogits.
  float smoothing = 0;
};

Case cross_entropy_forward(View logits, const LossOptions& options = {});
Case cross_entropy_backward(View logits, const LossOptions& options = {});
Case mse_forward(int64_t rows, bool masked = false);
Case mse_backward(int64_t rows, bool masked = false, Write mode = Write::overwrite);

struct UpdateOptions {
  int64_t step = 3;
  float learning_rate = 0.1F;
  float squared_norm = 0;
  float max_norm = 0;    // 0: no clipping.
  bool working = false;  // Also writes the weights in bf16.
};

Case sgd(int64_t count, const Sgd& sgd, const UpdateOptions& options = {});
Case adam(int64_t count, const Adam& adam, const UpdateOptions& options = {});

}  // namespace ringlet::cases
