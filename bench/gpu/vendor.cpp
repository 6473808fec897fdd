#include "bench/gpu/vendor.h"

#include <benchmark/benchmark.h>

#include <algorithm>

#include "tests/kernels/cases/staged_case.h"

namespace ringlet::bench {
namespace {

// A case whose operands are where the harness staged them, and whose scratch memory is of the vendor's sizes.
class VendorCall {
 public:
  VendorCall(Backend& ours, Backend& vendor, const cases::Case& test, const cases::Arguments& staged)
      : ours_(ours),
        vendor_(vendor),
        workspace_(vendor, std::max(test.scratch(vendor).workspace, kAlignment), cases::Memory::bare),
        saved_(vendor, std::max(test.scratch(vendor).saved, kAlignment), cases::Memory::bare),
        arguments_{staged.slots, workspace_.data(), saved_.data()} {}

  // In a graph the two waits are only edges, and cost nothing.
  void run(const cases::Call& call) const {
    vendor_.wait_for(ours_.mark());
    call(vendor_, arguments_);
    ours_.wait_for(vendor_.mark());
  }

 private:
  Backend& ours_;
  Backend& vendor_;
  cases::Buffer workspace_;
  cases::Buffer saved_;
  cases::Arguments arguments_;
};

}  // namespace

Library vendor_tier(const std::shared_ptr<Backend>& ours, Precision precision) {
  const std::shared_ptr<Backend> vendor = make_cuda_backend(0, {precision, Tier::vendor});
  benchmark::AddCustomContext("vendor", vendor->description());
  return {"vendor", [ours, vendor](const cases::Case& test, const cases::Arguments& staged) -> Peer {
            if (test.flops == 0) return {};  // There it has our kernels.
            const auto peer = std::make_shared<VendorCall>(*ours, *vendor, test, staged);
            if (test.prepare) peer->run(test.prepare);
            return {[peer, call = test.call] { peer->run(call); }};
          }};
}

}  // namespace ringlet::bench
