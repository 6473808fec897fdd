// oneDNN, with each tensor converted beforehand to the layout that its primitive asks for.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <unordered_map>
#include <utility>

#include "bench/cpu/libraries.h"
#include "bench/cpu/onednn_versions.h"

namespace ringlet::bench {
namespace {

using cases::Arguments;
using dnnl::algorithm;
using dnnl::memory;
using Layout = memory::desc;
using Tag = memory::format_tag;

constexpr auto kF32 = memory::data_type::f32;
constexpr auto kTraining = dnnl::prop_kind::forward_training;

memory::dims dims(const Extent& extent) { return {extent.h, extent.w}; }
memory::dims dims(const Images& images) { return {images.n, images.c, images.h, images.w}; }
Layout layout_of(const Images& images, Tag tag = Tag::any) { return {dims(images), kF32, tag}; }
memory allocate(const Layout& layout) { return {layout, cpu_engine()}; }

// Our views, described to oneDNN.
memory as_images(View view, const Images& shape) {
  const memory::dims strides{shape.h * shape.w * view.pitch, 1, shape.w * view.pitch, view.pitch};
  return {Layout(dims(shape), kF32, strides), cpu_engine(), view.data};
}
memory as_matrix(View view, bool transposed = false) {
  const Layout layout = transposed ? Layout({view.cols, view.rows}, kF32, memory::dims{1, view.pitch})
                                   : Layout({view.rows, view.cols}, kF32, memory::dims{view.pitch, 1});
  return {layout, cpu_engine(), view.data};
}
memory as_vector(View view) { return {Layout({view.cols}, kF32, Tag::a), cpu_engine(), view.data}; }

// Collects primitives into a Peer. Each runs once as it is added, so that its results can be converted for the next.
class Sequence {
 public:
  void add(const dnnl::primitive& primitive, const std::unordered_map<int, memory>& arguments) {
    timed_.push_back({primitive, arguments});
    execute(stream_, {timed_.back()});
  }

  memory convert(const memory& from, const Layout& layout) {
    if (from.get_desc() == layout) return from;
    const memory to = allocate(layout);
    execute(stream_, {reorder(from, to)});
    return to;
  }

  void deliver(const memory& result, const memory& output) { deliveries_.push_back(reorder(result, output)); }

  // What has been added so far only set the scene.
  void start_timing() { timed_.clear(); }

  Peer peer() const {
    return {[stream = stream_, steps = timed_] { execute(stream, steps); },
            [stream = stream_, steps = deliveries_] { execute(stream, steps); }};
  }

 private:
  using Step = std::pair<dnnl::primitive, std::unordered_map<int, memory>>;

  static Step reorder(const memory& from, const memory& to) {
    return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
  }
  static void execute(dnnl::stream stream, const std::vector<Step>& steps) {
    for (const auto& [primitive, arguments] : steps) primitive.execute(stream, arguments);
    stream.wait();
  }

  dnnl::stream stream_{cpu_engine()};
  std::vector<Step> timed_;
  std::vector<Step> deliveries_;
};

// A pool whose forward pass has been added to a sequence.
class Pool {
 public:
  Pool(Sequence& sequence, algorithm kind, const Window& window, const memory& x, const Images& out)
      : kind_(kind),
        window_(window),
        plan_(plan<PoolForward>(false, kTraining, kind, x.get_desc(), layout_of(out), dims(window.stride),
                                dims(window.size), dims(kNoDilation), dims(window.pad), dims(window.pad))),
        y_(allocate(plan_.dst_desc())),
        winners_(allocate(plan_.workspace_desc())) {
    sequence.add(PoolForward(plan_), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y_}, {DNNL_ARG_WORKSPACE, winners_}});
  }

  const memory& y() const { return y_; }

  memory backward(Sequence& sequence, const memory& dy) const {
    const auto back =
        plan_backward<PoolBackward>(plan_, kind_, plan_.src_desc(), plan_.dst_desc(), dims(window_.stride),
                                    dims(window_.size), dims(kNoDilation), dims(window_.pad), dims(window_.pad));
    const memory dx = allocate(back.diff_src_desc());
    sequence.add(PoolBackward(back), {{DNNL_ARG_DIFF_DST, sequence.convert(dy, back.diff_dst_desc())},
                                      {DNNL_ARG_WORKSPACE, winners_},
                                      {DNNL_ARG_DIFF_SRC, dx}});
    return dx;
  }

 private:
  static constexpr Extent kNoDilation = 0;

  algorithm kind_;
  Window window_;
  Plan<PoolForward> plan_;
  memory y_;
  memory winners_;
};

void relu_backward(Sequence& sequence, const memory& y, const memory& dy, const memory& dx) {
  sequence.add(dnnl::eltwise_backward(plan_relu_backward(y.get_desc())),
               {{DNNL_ARG_DST, y}, {DNNL_ARG_DIFF_DST, sequence.convert(dy, y.get_desc())}, {DNNL_ARG_DIFF_SRC, dx}});
}

using ConvPlan = Plan<dnnl::convolution_forward>;

// `dy` is the gradient of the bare convolution's output.
void conv_gradients(Sequence& sequence, const Conv& conv, Tag tag, const ConvPlan& forward, const Arguments& args,
                    const memory& dy) {
  const Layout x = layout_of(conv.in, tag);
  const Layout w = layout_of(conv.weights());
  const Layout y = layout_of(conv.unpooled(), tag);
  const memory::dims stride = dims(conv.window.stride);
  const memory::dims pad = dims(conv.window.pad);
  if (args["dx"]) {
    const auto data =
        plan_backward<dnnl::convolution_backward_data>(forward, algorithm::convolution_auto, x, w, y, stride, pad, pad);
    const memory dx = allocate(data.diff_src_desc());
    sequence.add(dnnl::convolution_backward_data(data),
                 {{DNNL_ARG_DIFF_DST, sequence.convert(dy, data.diff_dst_desc())},
                  {DNNL_ARG_WEIGHTS, sequence.convert(as_images(args["w"], conv.weights()), data.weights_desc())},
                  {DNNL_ARG_DIFF_SRC, dx}});
    sequence.deliver(dx, as_images(args["dx"], conv.in));
  }
  if (args["dw"]) {
    const memory dbias = args["dbias"] ? as_vector(args["dbias"]) : allocate({});
    const auto weights = plan_backward<dnnl::convolution_backward_weights>(forward, algorithm::convolution_auto, x, w,
                                                                           dbias.get_desc(), y, stride, pad, pad);
    const memory dw = allocate(weights.diff_weights_desc());
    sequence.add(dnnl::convolution_backward_weights(weights),
                 {{DNNL_ARG_DIFF_DST, sequence.convert(dy, weights.diff_dst_desc())},
                  {DNNL_ARG_SRC, sequence.convert(as_images(args["x"], conv.in), weights.src_desc())},
                  {DNNL_ARG_DIFF_WEIGHTS, dw},
                  {DNNL_ARG_DIFF_BIAS, dbias}});
    sequence.deliver(dw, as_images(args["dw"], conv.weights()));
  }
}

Peer conv_peer(const Conv& conv, Tag tag, const Arguments& args) {
  Sequence sequence;
  const memory bias = args["bias"] ? as_vector(args["bias"]) : allocate({});
  const ConvPlan forward = plan<dnnl::convolution_forward>(
      conv.act == Act::relu, kTraining, algorithm::convolution_auto, layout_of(conv.in, tag), layout_of(conv.weights()),
      bias.get_desc(), layout_of(conv.unpooled(), tag), dims(conv.window.stride), dims(conv.window.pad),
      dims(conv.window.pad));
  const memory unpooled = allocate(forward.dst_desc());
  sequence.add(dnnl::convolution_forward(forward),
               {{DNNL_ARG_SRC, sequence.convert(as_images(args["x"], conv.in), forward.src_desc())},
                {DNNL_ARG_WEIGHTS, sequence.convert(as_images(args["w"], conv.weights()), forward.weights_desc())},
                {DNNL_ARG_BIAS, bias},
                {DNNL_ARG_DST, unpooled}});
  std::unique_ptr<Pool> pool;
  if (conv.pools()) pool = std::make_unique<Pool>(sequence, algorithm::pooling_max, conv.pool, unpooled, conv.out());
  sequence.deliver(pool ? pool->y() : unpooled, as_images(args["y"], conv.out()));
  if (!args["dy"]) return sequence.peer();

  sequence.start_timing();
  memory gradient = as_images(args["dy"], conv.out());
  if (pool) gradient = pool->backward(sequence, gradient);
  if (conv.act == Act::relu) {
    const memory masked = pool ? gradient : allocate(unpooled.get_desc());
    relu_backward(sequence, unpooled, gradient, masked);
    gradient = masked;
  }
  conv_gradients(sequence, conv, tag, forward, args, gradient);
  return sequence.peer();
}

Peer pool_peer(algorithm kind, const Window& window, const Images& in, Tag tag, const Arguments& args) {
  Sequence sequence;
  const Images out = window.slide_over(in);
  // A pool takes the layout that it is given. Convolutions give it channels in blocks as wide as a vector.
  const bool wide = dnnl::get_effective_cpu_isa() >= dnnl::cpu_isa::avx512_core;
  if (tag == Tag::any) tag = wide ? Tag::nChw16c : Tag::nChw8c;
  const memory x = as_images(args["x"] ? args["x"] : args["dx"], in);  // The gradient of a mean does not depend on x.
  const Pool pool(sequence, kind, window, sequence.convert(x, layout_of(in, tag)), out);
  if (args["y"]) sequence.deliver(pool.y(), as_images(args["y"], out));
  if (args["dy"]) {
    sequence.start_timing();
    sequence.deliver(pool.backward(sequence, as_images(args["dy"], out)), as_images(args["dx"], in));
  }
  return sequence.peer();
}

Peer matmul_peer(const Matmul& product, const Arguments& args) {
  Sequence sequence;
  const memory a = as_matrix(args["a"], product.transpose_a);
  const memory b = as_matrix(args["b"], product.transpose_b);
  const memory c = as_matrix(args["c"]);
  sequence.add(dnnl::matmul(plan<dnnl::matmul>(false, a.get_desc(), b.get_desc(), c.get_desc())),
               {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
  return sequence.peer();
}

// A `b` of one row is added to every row of `a`.
Peer add_peer(const memory& a, const memory& b, const memory& sum, bool then_relu) {
  Sequence sequence;
  sequence.add(
      dnnl::binary(plan<dnnl::binary>(then_relu, algorithm::binary_add, a.get_desc(), b.get_desc(), sum.get_desc())),
      {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, sum}});
  return sequence.peer();
}

Peer image_peer(const cases::Case& test, Tag tag, const Arguments& args) {
  if (const auto* conv = std::get_if<Conv>(&test.descriptor)) return conv_peer(*conv, tag, args);
  if (const auto* pool = std::get_if<MaxPool>(&test.descriptor)) {
    return pool_peer(algorithm::pooling_max, pool->window, pool->in, tag, args);
  }
  if (const auto* pool = std::get_if<AvgPool>(&test.descriptor)) {
    return pool_peer(algorithm::pooling_avg_include_padding, even_window(*pool), pool->in, tag, args);
  }
  return {};
}

Peer peer_for(const cases::Case& test, const Arguments& args) {
  if (const auto* product = std::get_if<Matmul>(&test.descriptor)) return matmul_peer(*product, args);
  if (test.kernel == "add") return add_peer(as_matrix(args["a"]), as_matrix(args["b"]), as_matrix(args["sum"]), false);
  if (test.kernel == "bias_act") {
    return add_peer(as_matrix(args["x"]), as_matrix(args["bias"]), as_matrix(args["y"]), true);
  }
  if (test.kernel == "relu_backward") {
    Sequence sequence;
    relu_backward(sequence, as_matrix(args["y"]), as_matrix(args["dy"]), as_matrix(args["dx"]));
    return sequence.peer();
  }
  return image_peer(test, Tag::any, args);
}

}  // namespace

Library onednn() {
  const dnnl::version_t& version = *dnnl::version();
  benchmark::AddCustomContext("oneDNN", fmt::format("{}.{}.{}", version.major, version.minor, version.patch));
  return {"oneDNN", peer_for};
}

Library onednn_nhwc() {
  return {"oneDNN_NHWC",
          [](const cases::Case& test, const Arguments& args) { return image_peer(test, Tag::nhwc, args); }};
}

}  // namespace ringlet::bench
