#include "labs/check.h"
#include "labs/device_copy.h"
#include "labs/reduce/kernels.h"

namespace ringlet::lab {
namespace {

// Requires out[i] to be the sum of all in[j] for which same_sum(i, j), plus `extra`.
template <class Launch, class SameSum>
void check_sums(const Array::Shape& in_shape, const Array::Shape& out_shape, Launch launch, SameSum same_sum,
                float extra = 0) {
  Array in = Array::random(in_shape, 1);
  for (int64_t i = 0; i < in.size(); ++i) in[i] += 5;  // So that no part of a sum is zero.
  Array out = Array::unwritten(out_shape);
  const DeviceCopy device_in(in.view());
  const DeviceCopy device_out(out.view());
  launch(device_in.view().row(), device_out.view().row());
  cuda::check_launch("the check's kernel");
  device_out.copy_back();

  Array expected = Array::zeros(out_shape);
  for (int64_t i = 0; i < out.size(); ++i) {
    expected[i] = extra;
    for (int64_t j = 0; j < in.size(); ++j) expected[i] += same_sum(i, j) ? in[j] : 0;
  }
  out.require_equal("the result in thread ", expected);
}

void check_warp_sum(int lanes) {
  fmt::print("warp_sum(value, {})\n", lanes);
  check_sums(
      {kThreads}, {kThreads}, [&](const float* in, float* out) { launch_warp_sum(in, out, lanes); },
      [&](int64_t i, int64_t j) { return i / lanes == j / lanes; });
}

void check_block_sum(int calls) {
  constexpr int kBlocks = 4;
  check_sums(
      {kBlocks * kThreads}, {kBlocks * kThreads},
      [&](const float* in, float* out) { launch_block_sum(in, out, kBlocks, calls); },
      [](int64_t i, int64_t j) { return i / kThreads == j / kThreads; }, (calls - 1) * kThreads);
}

void check_sum_along_y(int across) {
  fmt::print("sum_along_y() in a block of {} x {}\n", across, kThreads / across);
  check_sums(
      {kThreads, 2}, {across, 2}, [&](const float* in, float* out) { launch_sum_along_y(in, out, across); },
      [&](int64_t i, int64_t j) { return i == j % (2 * across); });
}

void time_block_sum() {
  constexpr int kBlocks = 2048;
  Array values = Array::zeros({kBlocks * kThreads});
  const DeviceCopy device(values.view());
  print_time([&] { launch_block_sum(device.view().row(), device.view().row(), kBlocks, 8); });
}

}  // namespace

Checks checks() {
  return {{"warp_sum", [] { check_warp_sum(32); }},
          {"teams",
           [] {
             for (const int lanes : {16, 4, 2, 1}) check_warp_sum(lanes);
           }},
          {"block_sum", [] { check_block_sum(1); }},
          {"block_sum_again", [] { check_block_sum(3); }},
          {"sum_along_y",
           [] {
             for (const int across : {32, 8, 1, 256}) check_sum_along_y(across);
           }},
          {"shuffles", [] { check_block_sum(1); }},
          {"divergence", [] { check_sum_along_y(1); }},
          {"bank_conflicts", [] { check_sum_along_y(8); }},
          {"time", time_block_sum}};
}

}  // namespace ringlet::lab
