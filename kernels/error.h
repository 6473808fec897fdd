#pragma once

#include <stdexcept>
#include <string>

namespace ringlet {

// The one exception type. Its message names the op, file or flag, and the value or shape that was wrong.
class Error : public std::runtime_error {
 public:
  // Doubles as the program's exit status.
  enum class Cause { failure = 1, bad_input = 2 };

  explicit Error(const std::string& message, Cause cause = Cause::failure) : runtime_error(message), cause_(cause) {}

  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace ringlet
