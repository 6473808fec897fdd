// The GPUs, their driver and NCCL.
#include <fmt/format.h>

#include "app/doctor/checks.h"
#include "dist/nccl_link.h"
#include "kernels/cuda_versions.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

std::string cuda_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::string nccl_text(int version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

// On the bus, so that they are seen with no driver, and by a build without CUDA.
int count_cards() {
  constexpr std::string_view kNvidia = "0x10de";
  constexpr std::string_view kDisplayClass = "0x03";
  int cards = 0;
  std::error_code no_bus;
  for (const std::filesystem::path& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", no_bus)) {
    if (first_line_of(device / "vendor") == kNvidia && first_line_of(device / "class").starts_with(kDisplayClass))
      ++cards;
  }
  return cards;
}

Finding explain_no_gpu(const std::string& why_none) {
  const CudaVersions cuda = cuda_versions();
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && why_none.starts_with("the NVIDIA driver finds no GPU")) {
    return {Level::note,
            fmt::format("CUDA_VISIBLE_DEVICES is \"{}\", which leaves no GPU that Ringlet can use", visible),
            "unset it, or name GPUs of sm_75 or later in it; in a job system, ask for a GPU"};
  }
  const int cards = count_cards();
  if (cards == 0) {
    return {Level::ok, fmt::format("there is no NVIDIA GPU, so training uses the CPU; this build has {}",
                                   cuda.runtime > 0 ? "CUDA " + cuda_text(cuda.runtime) : "no CUDA")};
  }

  // The search gives its reason, and after a semicolon what to do, if it knows.
  const size_t cut = why_none.find("; ");
  const std::string text = fmt::format("{} will stay idle: {}", counted(cards, "NVIDIA GPU"), why_none.substr(0, cut));
  if (cut != std::string::npos) return {Level::problem, text, why_none.substr(cut + 2)};
  if (cuda.driver > 0) return {Level::problem, text, "see what nvidia-smi says; after a driver's update, reboot"};
  return {Level::problem, text,
          fmt::format("install a driver for CUDA {}, so that nvidia-smi works; start a container with --gpus all",
                      cuda.runtime / 1000)};
}

Finding judge_nccl() {
  const NcclVersions nccl = nccl_versions();
  if (nccl.built_with == 0)
    return {Level::note, "this build has no NCCL, so several GPUs exchange through the host",
            "install NCCL 2.21 or later, and build again"};
  const std::string text = "NCCL " + nccl_text(nccl.loaded);
  if (nccl.loaded >= nccl.built_with) return {Level::ok, text};
  return {
      Level::note, fmt::format("{} is older than the {} that Ringlet was built with", text, nccl_text(nccl.built_with)),
      "look in LD_LIBRARY_PATH for another libnccl.so.2, such as PyTorch's; `mpirun -np 2 ringlet doctor` tries it"};
}

}  // namespace

void check_gpus(bool required, const Tell& tell) {
  const GpuSearch search = find_gpus();
  if (search.gpus.empty()) {
    const Finding finding = explain_no_gpu(search.why_none);
    tell(finding);
    if (required && finding.level != Level::problem)
      tell({Level::problem, "--device cuda needs a GPU", "move to a machine with one, or use --device auto"});
    return;
  }

  for (size_t index = 0; index < search.gpus.size(); ++index) {
    const Gpu& gpu = search.gpus[index];
    tell({Level::ok, fmt::format("GPU {} is {}, sm_{}", index, gpu.name, gpu.capability)});
  }
  const CudaVersions cuda = cuda_versions();
  const std::string text =
      fmt::format("CUDA {}, on a driver for CUDA {}", cuda_text(cuda.runtime), cuda_text(cuda.driver));
  if (cuda.driver >= cuda.runtime) {
    tell({Level::ok, text});
  } else {
    tell({Level::note, text + ", which runs this build's machine code but cannot compile its PTX",
          "if the kernels fail, update the driver, or build with this GPU in CMAKE_CUDA_ARCHITECTURES"});
  }
  tell(judge_nccl());
}

}  // namespace ringlet
