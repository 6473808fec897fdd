// Hides the differences between oneDNN 2 and 3, both of which are in current distributions.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>

namespace ringlet::bench {

inline const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

template <class Primitive>
using Plan = typename Primitive::primitive_desc;

// The `settings` are the same in both versions; a backward primitive also takes the plan of its `forward`.
#if DNNL_VERSION_MAJOR >= 3

using PoolForward = dnnl::pooling_forward;
using PoolBackward = dnnl::pooling_backward;

template <class Primitive, class... Settings>
Plan<Primitive> plan(bool then_relu, const Settings&... settings) {
  dnnl::post_ops after;
  if (then_relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(after);
  return Plan<Primitive>(cpu_engine(), settings..., attributes);
}

template <class Primitive, class Forward, class... Settings>
Plan<Primitive> plan_backward(const Forward& forward, const Settings&... settings) {
  return Plan<Primitive>(cpu_engine(), settings..., forward);
}

inline Plan<dnnl::eltwise_backward> plan_relu_backward(const dnnl::memory::desc& layout) {
  const auto relu = dnnl::algorithm::eltwise_relu_use_dst_for_bwd;
  const auto forward = plan<dnnl::eltwise_forward>(false, dnnl::prop_kind::forward, relu, layout, layout, 0.0F, 0.0F);
  return plan_backward<dnnl::eltwise_backward>(forward, relu, layout, layout, layout, 0.0F, 0.0F);
}

#else

using PoolForward = dnnl::pooling_v2_forward;
using PoolBackward = dnnl::pooling_v2_backward;

template <class Primitive, class... Settings>
Plan<Primitive> plan(bool then_relu, const Settings&... settings) {
  dnnl::post_ops after;
  if (then_relu) after.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(after);
  return Plan<Primitive>(typename Primitive::desc(settings...), attributes, cpu_engine());
}

template <class Primitive, class Forward, class... Settings>
Plan<Primitive> plan_backward(const Forward& forward, const Settings&... settings) {
  return Plan<Primitive>(typename Primitive::desc(settings...), cpu_engine(), forward);
}

inline Plan<dnnl::eltwise_backward> plan_relu_backward(const dnnl::memory::desc& layout) {
  const auto relu = dnnl::algorithm::eltwise_relu_use_dst_for_bwd;
  const auto forward = plan<dnnl::eltwise_forward>(false, dnnl::prop_kind::forward, relu, layout, 0.0F, 0.0F);
  return plan_backward<dnnl::eltwise_backward>(forward, relu, layout, layout, 0.0F, 0.0F);
}

#endif

}  // namespace ringlet::bench
