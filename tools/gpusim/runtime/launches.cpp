// Launching kernels, and the limits that a launch must keep.
#include <cstring>

#include "tools/gpusim/runtime/modules.h"
#include "tools/gpusim/runtime/runtime.h"

using namespace gpusim;

namespace {

Dim dim_of(dim3 extent) { return {extent.x, extent.y, extent.z}; }
bool fits(Dim size, Dim limit) {
  return size.volume() > 0 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

// A multiprocessor has four register files, and hands out registers to a warp in units of 8 per thread.
int warps_by_registers(const LoadedKernel& loaded) {
  constexpr int kFiles = 4;
  const int per_warp = static_cast<int>(round_up(std::max(loaded.registers, 1), 8)) * kWarpSize;
  return kRegistersPerMultiprocessor / kFiles / per_warp * kFiles;
}

int max_threads(const LoadedKernel& loaded) {
  const int bound =
      loaded.function->max_threads != 0 ? static_cast<int>(loaded.function->max_threads) : kMaxThreadsPerBlock;
  return std::min(bound, warps_by_registers(loaded) * kWarpSize);
}

// How many blocks fit on a multiprocessor at once, and what it runs out of.
struct Fit {
  int blocks;
  std::string_view limit;
};

int warps_in(int threads) { return (threads + kWarpSize - 1) / kWarpSize; }

Fit fit_of(const LoadedKernel& loaded, int threads, size_t dynamic_shared) {
  const Architecture& arch = runtime().architecture;
  const int shared =
      static_cast<int>(round_up(loaded.kernel.static_shared_bytes + dynamic_shared, 128)) + arch.reserved_shared();
  return std::ranges::min(
      {Fit{arch.threads_per_multiprocessor / kWarpSize / warps_in(threads), "threads"},
       Fit{arch.blocks_per_multiprocessor, "blocks"}, Fit{warps_by_registers(loaded) / warps_in(threads), "registers"},
       Fit{arch.shared_per_multiprocessor / std::max(shared, 1), "shared memory"}},
      {}, &Fit::blocks);
}

int blocks_per_multiprocessor(const LoadedKernel& loaded, int threads, size_t dynamic_shared) {
  require(threads > 0, cudaErrorInvalidValue, "a block of {} threads", threads);
  if (threads > max_threads(loaded) || std::cmp_greater(dynamic_shared, loaded.max_dynamic_shared)) return 0;
  return fit_of(loaded, threads, dynamic_shared).blocks;
}

// The share of a multiprocessor's warps that the launch can keep there, as kOccupancy has it.
std::string occupancy_of(const LoadedKernel& loaded, const Launch& launch) {
  const auto threads = static_cast<int>(launch.block.volume());
  const auto [blocks, limit] = fit_of(loaded, threads, launch.dynamic_shared_bytes);
  return fmt::format("{} {}{}",
                     100 * blocks * warps_in(threads) * kWarpSize / runtime().architecture.threads_per_multiprocessor,
                     limit, loaded.registers == 0 ? " (registers unknown)" : "");
}

Dim cluster_of(const cudaLaunchConfig_t& config, const LoadedKernel& loaded) {
  const auto [x, y, z] = loaded.function->cluster;
  Dim cluster = x != 0 ? Dim{x, y, z} : Dim{};
  for (unsigned index = 0; index < config.numAttrs; ++index) {
    const cudaLaunchAttribute& attribute = config.attrs[index];
    require(attribute.id != cudaLaunchAttributeCooperative || attribute.val.cooperative == 0, cudaErrorNotSupported,
            "cooperative launches are not supported");
    if (attribute.id != cudaLaunchAttributeClusterDimension) continue;
    const Dim wanted{attribute.val.clusterDim.x, attribute.val.clusterDim.y, attribute.val.clusterDim.z};
    require(x == 0 || wanted == cluster, cudaErrorInvalidClusterSize, "the kernel needs clusters of {}",
            cluster.describe());
    cluster = wanted;
  }
  const int most = runtime().architecture.has_clusters() ? loaded.max_cluster_size : 1;
  require(cluster.volume() > 0 && std::cmp_less_equal(cluster.volume(), most), cudaErrorInvalidClusterSize,
          "a cluster of {} blocks, where {} is the most", cluster.describe(), most);
  return cluster;
}

// Other attributes than this and those of a cluster are hints about scheduling. An older GPU ignores this one too.
bool starts_early(const cudaLaunchConfig_t& config) {
  return runtime().architecture.version >= 90 &&
         std::any_of(config.attrs, config.attrs + config.numAttrs, [](const cudaLaunchAttribute& attribute) {
           return attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization &&
                  attribute.val.programmaticStreamSerializationAllowed != 0;
         });
}

void check_limits(const Launch& launch, const LoadedKernel& loaded, size_t dynamic_shared) {
  const std::string& name = loaded.kernel.name;
  const auto [grid, block, cluster] = std::tie(launch.grid, launch.block, launch.cluster);
  require(fits(grid, kMaxGrid), cudaErrorInvalidConfiguration, "a grid of {} blocks for {}", grid.describe(), name);
  require(fits(block, kMaxBlock) && block.volume() <= kMaxThreadsPerBlock, cudaErrorInvalidConfiguration,
          "a block of {} threads for {}", block.describe(), name);
  require(loaded.function->max_threads == 0 || block.volume() <= loaded.function->max_threads, cudaErrorInvalidValue,
          "a block of {} threads for {}, whose __launch_bounds__ is {}", block.describe(), name,
          loaded.function->max_threads);
  require(std::cmp_less_equal(block.volume(), max_threads(loaded)), cudaErrorLaunchOutOfResources,
          "a block of {} threads for {}, which needs {} registers a thread", block.describe(), name, loaded.registers);
  require(std::cmp_less_equal(dynamic_shared, loaded.max_dynamic_shared), cudaErrorInvalidValue,
          "{} bytes of dynamic shared memory for {}, which may have {}; see cudaFuncSetAttribute", dynamic_shared, name,
          loaded.max_dynamic_shared);
  require(grid.x % cluster.x == 0 && grid.y % cluster.y == 0 && grid.z % cluster.z == 0, cudaErrorInvalidClusterSize,
          "a grid of {} is not whole clusters of {}", grid.describe(), cluster.describe());
}

void launch_kernel(const cudaLaunchConfig_t& config, const void* function, void** arguments) {
  LoadedKernel& loaded = loaded_kernel(function);
  Stream& stream = stream_of(config.stream);
  Launch launch{.grid = dim_of(config.gridDim),
                .block = dim_of(config.blockDim),
                .cluster = cluster_of(config, loaded),
                .dynamic_shared_bytes = static_cast<uint32_t>(config.dynamicSmemBytes),
                .parameters = std::vector<uint8_t>(loaded.function->parameter_bytes()),
                .device = host_thread().device,
                .starts_early = starts_early(config),
                .counting = runtime().counts_file != nullptr,
                .shuffled = runtime().shuffles_blocks,
                .allows_global_races = runtime().allows_global_races};
  check_limits(launch, loaded, config.dynamicSmemBytes);
  require(stream.device == launch.device, cudaErrorInvalidResourceHandle,
          "the stream is of device {}, but device {} is current", stream.device, launch.device);
  for (const Variable& parameter : loaded.function->parameters) {
    std::memcpy(&launch.parameters[parameter.offset], *arguments++, parameter.size);
  }
  enqueue(stream, work_of("kernel " + loaded.kernel.name, cudaGraphNodeTypeKernel, [&loaded, launch] {
            if (launch.counting) ++loaded.kernel.occupancies[occupancy_of(loaded, launch)];
            run_kernel(loaded.kernel, launch, runtime().memory);
          }));
}

// The arguments of a <<<...>>> launch may hold another launch.
std::vector<cudaLaunchConfig_t>& configurations() {
  thread_local std::vector<cudaLaunchConfig_t> stack;
  return stack;
}

}  // namespace

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void** args) {
  return call([&] { launch_kernel(*config, func, args); });
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args, size_t sharedMem,
                             cudaStream_t stream) {
  return call([&] { launch_kernel({gridDim, blockDim, sharedMem, stream}, func, args); });
}

cudaError_t cudaFuncSetAttribute(const void* func, cudaFuncAttribute attr, int value) {
  return call([&] {
    LoadedKernel& loaded = loaded_kernel(func);
    if (attr == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      const Architecture& arch = runtime().architecture;
      const int most = arch.shared_per_block_opt_in - static_cast<int>(loaded.kernel.static_shared_bytes);
      require(value >= 0 && value <= most, cudaErrorInvalidValue,
              "{} bytes of dynamic shared memory, where {} allows {}", value, arch.name, most);
      loaded.max_dynamic_shared = value;
    } else if (attr == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      loaded.max_cluster_size = value != 0 ? kMaxClusterSize : kPortableClusterSize;
    } else {
      require(attr == cudaFuncAttributePreferredSharedMemoryCarveout, cudaErrorNotSupported,
              "attribute {} is not supported", static_cast<int>(attr));
    }
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* func) {
  return call([&] {
    const LoadedKernel& loaded = loaded_kernel(func);
    *attr = {};
    attr->sharedSizeBytes = loaded.kernel.static_shared_bytes;
    attr->maxThreadsPerBlock = max_threads(loaded);
    attr->numRegs = loaded.registers;
    attr->ptxVersion = loaded.ptx_version;
    attr->binaryVersion = runtime().architecture.version;
    attr->maxDynamicSharedSizeBytes = loaded.max_dynamic_shared;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, const void* func, int blockSize,
                                                          size_t dynamicSMemSize) {
  return call([&] { *numBlocks = blocks_per_multiprocessor(loaded_kernel(func), blockSize, dynamicSMemSize); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* numBlocks, const void* func, int blockSize,
                                                                   size_t dynamicSMemSize, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize, dynamicSMemSize);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* numClusters, const void* func, const cudaLaunchConfig_t* launchConfig) {
  return call([&] {
    const LoadedKernel& loaded = loaded_kernel(func);
    const int threads = static_cast<int>(dim_of(launchConfig->blockDim).volume());
    *numClusters = blocks_per_multiprocessor(loaded, threads, launchConfig->dynamicSmemBytes) *
                   runtime().architecture.multiprocessors /
                   static_cast<int>(cluster_of(*launchConfig, loaded).volume());
  });
}

// What kernel<<<...>>>(...) compiles to. A kernel's handle is the address of its stub.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  configurations().push_back({grid, block, shared, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  const cudaLaunchConfig_t config = configurations().back();
  configurations().pop_back();
  std::tie(*grid, *block, *shared, *stream) =
      std::tie(config.gridDim, config.blockDim, config.dynamicSmemBytes, config.stream);
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier)
