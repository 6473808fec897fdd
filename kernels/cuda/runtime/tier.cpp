#include "kernels/cuda/runtime/tier.h"

#include <fmt/format.h>

#include <array>

namespace ringlet::cuda {
namespace {

constexpr int kAmpere = 80;
constexpr int kHopper = 90;  // Later GPUs do not have its warpgroup instructions.

const char* name_of(Precision precision) {
  return std::array{"fp32", "tf32", "bf16"}.at(static_cast<size_t>(precision));
}

const char* name_of(Tier tier) {
  return std::array{"auto", "simt", "mma", "wgmma", "vendor"}.at(static_cast<size_t>(tier));
}

Tier best_tier(Precision precision, int capability) {
  if (precision == Precision::fp32) return Tier::simt;
  if (precision == Precision::bf16 && capability == kHopper) return Tier::wgmma;
  return Tier::mma;
}

}  // namespace

Tier choose_tier(const CudaOptions& options, const Gpu& gpu) {
  const Precision precision = options.precision;
  const Tier tier = options.tier == Tier::automatic ? best_tier(precision, gpu.capability) : options.tier;

  const auto wrong_precision = [&](const char* offered) {
    return Error(fmt::format("the {} kernels compute in {}, not in {}; change the precision, or use the auto kernels",
                             name_of(tier), offered, name_of(precision)),
                 Error::Cause::bad_input);
  };
  if (tier == Tier::simt && precision != Precision::fp32) throw wrong_precision("fp32");
  if (tier == Tier::mma && precision == Precision::fp32) throw wrong_precision("tf32 or bf16");
  if (tier == Tier::wgmma && precision != Precision::bf16) throw wrong_precision("bf16");

  if (precision != Precision::fp32 && gpu.capability < kAmpere) {
    throw Error(fmt::format("{} needs sm_{} or later, but {} is sm_{}; use fp32", name_of(precision), kAmpere, gpu.name,
                            gpu.capability),
                Error::Cause::bad_input);
  }
  if (precision != Precision::fp32 && gpu.built_for < kAmpere) {
    throw Error(fmt::format("{} needs code for sm_{} or later, but this build has it only for sm_{}; use fp32, or "
                            "build with {} in CMAKE_CUDA_ARCHITECTURES",
                            name_of(precision), kAmpere, gpu.built_for, gpu.capability),
                Error::Cause::bad_input);
  }
  if (tier == Tier::wgmma && gpu.capability != kHopper) {
    throw Error(fmt::format("the wgmma kernels run only on sm_{}, but {} is sm_{}; use the auto kernels", kHopper,
                            gpu.name, gpu.capability),
                Error::Cause::bad_input);
  }
  return tier;
}

std::string to_string(const CudaOptions& options) {
  return fmt::format("{}, {}", name_of(options.precision), name_of(options.tier));
}

}  // namespace ringlet::cuda
