#pragma once

#include <fmt/format.h>

#include <new>
#include <utility>

#include "kernels/error.h"

namespace ringlet {

// Throw this when a flag, a file or a shape is wrong.
template <class... Values>
Error bad_input(fmt::format_string<Values...> message, Values&&... values) {
  return Error(fmt::format(message, std::forward<Values>(values)...), Error::Cause::bad_input);
}

// Throw this when the input was fine, and something else went wrong.
template <class... Values>
Error failure(fmt::format_string<Values...> message, Values&&... values) {
  return Error(fmt::format(message, std::forward<Values>(values)...));
}

// Whatever was caught, as our own kind of exception.
inline Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception) == nullptr) return Error(exception.what());
  return Error("out of memory", Error::Cause::out_of_memory);
}

}  // namespace ringlet
