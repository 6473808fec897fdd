#pragma once

#include <stdexcept>
#include <string>

namespace ringlet {

// The one exception type. Its message names the op, file or flag, and the value or shape that was wrong.
class Error : public std::runtime_error {
 public:
  enum class Cause { failure = 1, bad_input, out_of_memory };

  explicit Error(const std::string& message, Cause cause = Cause::failure) : runtime_error(message), cause_(cause) {}

  Cause cause() const { return cause_; }
  int exit_status() const { return cause_ == Cause::bad_input ? 2 : 1; }

 private:
  Cause cause_;
};

}  // namespace ringlet
