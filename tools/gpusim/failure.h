// How the simulator ends a program that broke a rule.
#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

namespace gpusim {

constexpr int kFailureStatus = 70;

// Ends the process. An error code would be lost on a program that does not look at it.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  std::fflush(stdout);
  std::fprintf(stderr, "gpusim: %s\n", fmt::format(format, std::forward<Args>(args)...).c_str());
  std::_Exit(kFailureStatus);
}

// One thread broke a rule. The loop that runs its warp adds the kernel, source line, block and thread.
struct Fault : std::runtime_error {
  template <class... Args>
  Fault(int lane, fmt::format_string<Args...> format, Args&&... args)
      : runtime_error(fmt::format(format, std::forward<Args>(args)...)), lane(lane) {}

  int lane;
};

// PTX that the simulator does not know. Whoever catches it adds the kernel and the statement.
struct Unsupported : std::runtime_error {
  template <class... Args>
  explicit Unsupported(fmt::format_string<Args...> format, Args&&... args)
      : runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace gpusim
