#include "train/plan/devices.h"

#include <map>

#include "engine/errors.h"

namespace ringlet {

DeviceChoice device_choice(const std::string& device) {
  return device == "cpu" ? DeviceChoice::cpu : device == "cuda" ? DeviceChoice::cuda : DeviceChoice::automatic;
}

// One process is a group of one, for which MPI need not start.
Placement place_alone(DeviceChoice device, int threads) {
  Placement placement;
  run_thread_group(1, [&](const std::shared_ptr<Group>& group) { placement = place(*group, device, threads); });
  return placement;
}

std::string precision_for(const Flags& flags, const Model& model, const Placement& placement) {
  constexpr int kFirstWithBf16 = 80;
  if (placement.on_gpu()) {
    if (flags.precision != "auto") return flags.precision;
    return placement.capability >= kFirstWithBf16 && flags.kernels != "simt" && !model.for_tables ? "bf16" : "fp32";
  }
  const auto needs_gpu = [&](std::string_view flag, std::string_view value) {
    return bad_input("{} {} needs a GPU, and this run is on the CPU ({})", flag, value, placement.reason);
  };
  if (flags.precision != "auto" && flags.precision != "fp32") throw needs_gpu("--precision", flags.precision);
  if (flags.kernels != "auto") throw needs_gpu("--kernels", flags.kernels);
  return "fp32";
}

CudaOptions cuda_options(const Flags& flags) {
  const std::map<std::string, Precision> precisions{
      {"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}};
  const std::map<std::string, Tier> tiers{{"auto", Tier::automatic},
                                          {"simt", Tier::simt},
                                          {"mma", Tier::mma},
                                          {"wgmma", Tier::wgmma},
                                          {"vendor", Tier::vendor}};
  return {precisions.at(flags.precision), tiers.at(flags.kernels)};
}

bool uses_graph(const Flags& flags, const Placement& placement) {
  return placement.has_own_gpu() && !flags.no_graph && flags.accumulate == 1 && !flags.profile;
}

}  // namespace ringlet
