#include "tools/gpusim/runtime/modules.h"

#include <cstring>

#include "tools/gpusim/counts_file.h"
#include "tools/gpusim/ptx/fatbin.h"
#include "tools/gpusim/runtime/counts.h"
#include "tools/gpusim/runtime/runtime.h"
#include "tools/gpusim/totals.h"

namespace gpusim {
namespace {

using Addresses = std::map<std::string_view, uint64_t>;

// One source file's device code.
struct Binary {
  const void* wrapper;
  std::unique_ptr<Module> module;
  std::map<int, Addresses> variables;          // By device.
  std::map<std::string_view, void**> managed;  // Where the host keeps its pointer to each __managed__ variable.
};

struct Symbol {
  Binary* binary;
  std::string name;
  std::map<int, LoadedKernel> kernels;  // By device.
};

struct Registry {
  std::deque<Binary> binaries;
  std::map<const void*, Symbol> kernels;
  std::map<const void*, Symbol> variables;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

const Module& module_of(Binary& binary) {
  if (binary.module) return *binary.module;
  const std::string_view ptx = find_ptx(binary.wrapper, runtime().architecture.version);
  require(!ptx.empty(), cudaErrorNoKernelImageForDevice, "the program has no PTX for {}; see --arch",
          runtime().architecture.name);
  try {
    binary.module = std::make_unique<Module>(parse_module(ptx));
  } catch (const Unsupported& what) {
    fail("not supported: {}", what.what());
  }
  return *binary.module;
}

const Addresses& variables_of(Binary& binary) {
  const Module& module = module_of(binary);
  const int device = host_thread().device;
  if (binary.variables.contains(device)) return binary.variables[device];

  Addresses addresses;
  std::vector<std::pair<const Variable*, uint8_t*>> fresh;
  for (const auto& [name, variable] : module.variables) {
    if (variable.space == Space::shared) continue;
    const bool is_managed = binary.managed.contains(name);
    if (is_managed && !binary.variables.empty()) {
      addresses[name] = binary.variables.begin()->second.at(name);
      continue;
    }
    const Allocation* allocation =
        runtime().memory.allocate(variable.size, is_managed ? Allocation::managed : Allocation::variable, device);
    require(allocation != nullptr, cudaErrorMemoryAllocation, "the host has no room for {}", name);
    addresses[name] = allocation->address;
    if (is_managed) *binary.managed[name] = allocation->bytes;
    fresh.emplace_back(&variable, allocation->bytes);
  }
  for (const auto& [variable, bytes] : fresh) {
    std::ranges::copy(variable->initial, bytes);
    for (const Variable::Pointer& pointer : variable->pointers) {
      // Pointers to functions stay null: a kernel that calls through one is refused.
      const uint64_t value = addresses.contains(pointer.target) ? addresses[pointer.target] + pointer.offset : 0;
      std::memcpy(bytes + pointer.position, &value, sizeof value);
    }
  }
  return binary.variables[device] = addresses;
}

// Work that nobody waited for is still run and checked.
void finish() {
  Runtime& rt = runtime();
  if (host_thread().in_callback) return;  // The callback called exit.
  const std::scoped_lock lock(rt.mutex);
  if (std::exchange(rt.exiting, true)) return;
  rt.scheduler.run_what_can_run();
  if (rt.counts_file == nullptr) return;
  std::string records;
  for (const auto& [stub, symbol] : registry().kernels) {
    records += count_record(symbol.name, kLaunches, "", 0);
    for (const auto& [device, loaded] : symbol.kernels) records += count_records(symbol.name, loaded.kernel);
  }
  for (const auto& [name, count] : rt.calls) {
    if (name.starts_with("cuda") || name.starts_with("nccl")) records += count_record("", kCalls, name, count);
  }
  append_counts(rt.counts_file, records);
}

}  // namespace

LoadedKernel& loaded_kernel(const void* function) {
  require(registry().kernels.contains(function), cudaErrorInvalidDeviceFunction, "{} is not a kernel", function);
  Symbol& symbol = registry().kernels.at(function);
  const Addresses& variables = variables_of(*symbol.binary);
  const Module& module = module_of(*symbol.binary);
  require(module.functions.contains(symbol.name), cudaErrorInvalidDeviceFunction, "the PTX for {} lacks {}",
          runtime().architecture.name, demangled(symbol.name));

  LoadedKernel& loaded = symbol.kernels[host_thread().device];
  if (loaded.function == nullptr) {
    loaded.function = &module.functions.at(symbol.name);
    loaded.ptx_version = module.target;
    loaded.kernel.name = demangled(symbol.name);
    decode_kernel(module, *loaded.function, variables, loaded.kernel);
    loaded.registers = find_register_count(symbol.binary->wrapper, runtime().architecture.version, symbol.name);
    loaded.max_dynamic_shared = kSharedWithoutOptIn - static_cast<int>(loaded.kernel.static_shared_bytes);
  }
  return loaded;
}

uint64_t symbol_address(const void* symbol) {
  require(registry().variables.contains(symbol), cudaErrorInvalidSymbol, "{} is not a device variable", symbol);
  const Symbol& variable = registry().variables.at(symbol);
  const Addresses& addresses = variables_of(*variable.binary);
  require(addresses.contains(variable.name), cudaErrorInvalidSymbol, "the PTX lacks {}", variable.name);
  return addresses.at(variable.name);
}

}  // namespace gpusim

using namespace gpusim;

cudaError_t cudaGetSymbolAddress(void** devPtr, const void* symbol) {
  return call([&] { *devPtr = pointer_to(symbol_address(symbol)); });
}

void gpusim_totals(Totals* totals) {
  const std::scoped_lock lock(runtime().mutex);
  *totals = {};
  for (const auto& [stub, symbol] : registry().kernels) {
    for (const auto& [device, loaded] : symbol.kernels) add_counts(loaded.kernel, *totals);
  }
}

// nvcc's code calls these by name. It takes the handle for a void**, and only passes it back.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

Binary* __cudaRegisterFatBinary(const void* wrapper) { return &registry().binaries.emplace_back(Binary{wrapper}); }
void __cudaRegisterFatBinaryEnd(Binary* /*binary*/) {}
void __cudaUnregisterFatBinary(Binary* /*binary*/) { finish(); }

void __cudaRegisterFunction(Binary* binary, const void* stub, const char* /*device_stub*/, const char* name) {
  registry().kernels.try_emplace(stub, Symbol{binary, name});
}

void __cudaRegisterVar(Binary* binary, const void* stub, const char* /*device_stub*/, const char* name) {
  registry().variables.try_emplace(stub, Symbol{binary, name});
}

void __cudaRegisterManagedVar(Binary* binary, void** pointer, const char* /*device_stub*/, const char* name) {
  binary->managed[name] = pointer;
}

// Called before the host first uses a __managed__ variable.
char __cudaInitModule(Binary* binary) {
  return call([&] { variables_of(*binary); }) == cudaSuccess ? 1 : 0;
}
}
// NOLINTEND(bugprone-reserved-identifier)
