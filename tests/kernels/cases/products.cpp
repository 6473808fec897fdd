// Cases for matmul and convolution.
#include "kernels/cpu/families.h"
#include "tests/kernels/cases/operands.h"

namespace ringlet::cases {
namespace {

double conv_flops(const Conv& conv) {
  return 2.0 * static_cast<double>(conv.unpooled().pixels() * conv.filters * conv.window.size.area() * conv.in.c);
}

}  // namespace

Case matmul(const Matmul& matmul, const MatmulOptions& options) {
  const auto stored = [&](int64_t rows, int64_t cols, bool transposed) {
    View shape = transposed ? matrix(cols, rows) : matrix(rows, cols);
    if (options.padding >= 0) shape.pitch = shape.cols + options.padding;
    return shape;
  };
  Case test{
      .kernel = "matmul",
      .detail = fmt::format("{}x{}x{} {}{}", matmul.m, matmul.n, matmul.k, matmul.transpose_a ? 'T' : 'N',
                            matmul.transpose_b ? 'T' : 'N') +
                text_if(options.bias, "bias") + text(matmul.act) + text(options.mode) +
                text_if(options.f32_output, "to f32") +
                text_if(options.padding >= 0, fmt::format("padding {}", options.padding)),
      .descriptor = matmul,
      .operands = {input("a", stored(matmul.m, matmul.k, matmul.transpose_a)),
                   input("b", stored(matmul.k, matmul.n, matmul.transpose_b)),
                   output("c", stored(matmul.m, matmul.n, false), sum_tolerance(matmul.k), options.mode)},
      .scratch =
          [=](const Backend& backend) { return ConvBytes{.workspace = backend.matmul().workspace_bytes(matmul)}; },
      .call =
          [=](Backend& backend, const Arguments& args) {
            backend.matmul().multiply(matmul, args["a"], args["b"], args["bias"], args.slot("c"), args.workspace);
          },
      .flops = 2.0 * static_cast<double>(matmul.m * matmul.n * matmul.k),
  };
  test.operand("c").stays_f32 = options.f32_output;
  if (options.bias) test.operands.push_back(input("bias", matrix(1, matmul.n)));
  return test;
}

ConvViews conv_views(const Arguments& arguments) {
  return {arguments["x"], arguments["w"], arguments["bias"], arguments["y"], arguments.saved};
}

void exact_conv_forward(Backend& backend, const Conv& conv, const ConvViews& views, void* workspace) {
  const auto* host = dynamic_cast<const cpu::ChosenConv*>(&backend.conv());
  if (host == nullptr || !host->algorithm_for(conv, cpu::Pass::forward).rounds_factors) {
    return backend.conv().forward(conv, views, workspace);
  }
  const std::shared_ptr<Backend> exact = cpu::make_backend(1, &cpu::kImplicitGemm);
  const std::shared_ptr<void> room(exact->allocate(exact->conv().bytes(conv).workspace),
                                   [&](void* memory) { exact->release(memory); });
  exact->conv().forward(conv, views, room.get());
}

Case conv_forward(const Conv& conv, bool bias) {
  Case test{
      .kernel = "conv_forward",
      .detail = fmt::format("{} by {}x{}", text(conv.in), conv.filters, text(conv.window)) + text_if(bias, "bias") +
                text(conv.act) + text_if(conv.pools(), "pool " + text(conv.pool)),
      .descriptor = conv,
      .operands = {input("x", matrix(conv.in)), input("w", matrix(conv.weights())),
                   output("y", matrix(conv.out()), sum_tolerance(conv.window.size.area() * conv.in.c))},
      .scratch = [=](const Backend& backend) { return backend.conv().bytes(conv); },
      .call = [=](Backend& backend,
                  const Arguments& args) { backend.conv().forward(conv, conv_views(args), args.workspace); },
      .flops = conv_flops(conv),
  };
  if (bias) test.operands.push_back(input("bias", matrix(1, conv.filters)));
  return test;
}

Case conv_backward(const Conv& conv, const ConvBackwardOptions& options) {
  Case test = conv_forward(conv, options.bias);
  if (conv.act == Act::relu || conv.pools()) {
    // One rounding in forward could flip a sign or a winner, and with it a whole term of the gradients.
    for (Operand& operand : test.operands) {
      if (operand.fill) operand.fill = quarters();
    }
    test.operand("y").tolerance = kExact;
  }
  test.kernel = "conv_backward";
  test.prepare = [=](Backend& backend, const Arguments& args) {
    exact_conv_forward(backend, conv, conv_views(args), args.workspace);
  };
  test.call = [=](Backend& backend, const Arguments& args) {
    backend.conv().backward(conv, conv_views(args), {args["dy"], args.slot("dx"), args.slot("dw"), args.slot("dbias")},
                            args.workspace);
  };
  test.operands.push_back(input("dy", matrix(conv.out())));
  // Where pools overlap, sums of dy are factors of the products, so those must be exact in tf32 and bf16 too.
  if (conv.pool.size.h > conv.pool.stride.h || conv.pool.size.w > conv.pool.stride.w) {
    test.operand("dy").coarse_fill = quarters();
  }

  const auto want = [&](const std::string& name, View shape, int64_t terms, Write mode) {
    if (mode == Write::skip) return;
    test.operands.push_back(output(name, shape, sum_tolerance(terms), mode));
    test.operands.back().stays_f32 = name != "dx";
    test.detail += " " + name + (mode == Write::accumulate ? "+" : "");
  };
  want("dx", matrix(conv.in), conv.window.size.area() * conv.filters, options.dx);
  want("dw", matrix(conv.weights()), conv.unpooled().pixels(), options.dw);
  want("dbias", matrix(1, conv.filters), conv.unpooled().pixels(), options.dbias);
  test.flops *= (options.dx == Write::skip ? 0 : 1) + (options.dw == Write::skip ? 0 : 1);
  return test;
}

}  // namespace ringlet::cases
