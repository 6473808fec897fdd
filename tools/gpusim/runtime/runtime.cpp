#include "tools/gpusim/runtime/runtime.h"

#include <charconv>

namespace gpusim {
namespace {

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) fail("{} is not set; start the program through gpusim", name);
  return value;
}

Architecture chosen_architecture() {
  const std::string_view name = setting(kArchVariable);
  const auto* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  if (found == kArchitectures.end()) fail("{} names no architecture: {}", kArchVariable, name);
  return *found;
}

// The numbers at the start of a list such as "2,0".
std::vector<int> numbers_in(std::string_view list) {
  std::vector<int> numbers;
  for (int number = 0; std::from_chars(list.begin(), list.end(), number).ec == std::errc{};) {
    numbers.push_back(number);
    list.remove_prefix(std::min(list.find(','), list.size() - 1) + 1);
  }
  return numbers;
}

// Like the driver, this stops at the first entry of CUDA_VISIBLE_DEVICES that names no device.
std::vector<int> visible_devices() {
  const int count = numbers_in(setting(kGpusVariable)).at(0);
  std::vector<int> devices;
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  for (int device = 0; list == nullptr && device < count; ++device) devices.push_back(device);
  for (const int device : numbers_in(list == nullptr ? "" : list)) {
    if (device < 0 || device >= count) break;
    if (std::ranges::count(devices, device) != 0) return {};
    devices.push_back(device);
  }
  return devices;
}

}  // namespace

Runtime::Runtime()
    : architecture(chosen_architecture()), devices(visible_devices()), counts_file(std::getenv(kCountsVariable)) {
  for (int device = 0; device < std::ssize(devices); ++device) {
    streams.push_back({.device = device, .track = scheduler.new_track(), .is_legacy = true});
  }
}

Runtime& runtime() {
  static auto* const instance = new Runtime;  // Never destroyed: the program's own destructors may call CUDA.
  return *instance;
}

HostThread& host_thread() {
  thread_local HostThread state;
  return state;
}

cudaError_t call(const std::function<void()>& body, const char* name) {
  try {
    require(!host_thread().in_callback, cudaErrorNotPermitted, "a host function in a stream must not call CUDA");
    if (runtime().devices.empty()) return host_thread().last_error = cudaErrorNoDevice;
    const std::scoped_lock lock(runtime().mutex);
    ++runtime().calls[name];
    body();
    return cudaSuccess;
  } catch (const Refusal& refusal) {
    fmt::print(stderr, "gpusim: {} returns {}: {}\n", name, cudaGetErrorName(refusal.code), refusal.reason);
    return host_thread().last_error = refusal.code;
  }
}

void check_device(int device) {
  const auto count = std::ssize(runtime().devices);
  require(device >= 0 && device < count, cudaErrorInvalidDevice, "there is no device {}; there are {}", device, count);
}

}  // namespace gpusim
