#include "train/plan/devices.h"

#include "engine/errors.h"

namespace ringlet {

Precision precision_for(const Flags& flags, const Model& model, const Placement& placement) {
  constexpr int kFirstWithBf16 = 80;
  if (placement.on_gpu()) {
    const bool suits_bf16 = placement.capability >= kFirstWithBf16 && flags.kernels != Tier::simt && !model.for_tables;
    return flags.precision.value_or(suits_bf16 ? Precision::bf16 : Precision::fp32);
  }
  const auto needs_gpu = [&](std::string_view flag, std::string_view value) {
    return bad_input("{} {} needs a GPU, and this run is on the CPU ({})", flag, value, placement.reason);
  };
  if (flags.precision && flags.precision != Precision::fp32) throw needs_gpu("--precision", word_for(flags.precision));
  if (flags.kernels != Tier::automatic) throw needs_gpu("--kernels", word_for(flags.kernels));
  return Precision::fp32;
}

bool uses_graph(const Flags& flags, const Placement& placement) {
  return placement.has_own_gpu() && !flags.no_graph && flags.accumulate == 1 && !flags.profile;
}

}  // namespace ringlet
