// What the values of flags must be, for every command that reads some.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cfloat>
#include <charconv>
#include <string>
#include <vector>

namespace ringlet {

constexpr int64_t kMaxThreads = 1024;

// Numbers from `least` to `most`. Unlike CLI::Range it refuses NaN, and it speaks in words.
inline CLI::Validator within(double least, double most, const std::string& words) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = CLI::detail::lexical_cast(text, value) && least <= value && value <= most;
            return fits ? "" : fmt::format("must be {}, not \"{}\"", words, text);
          },
          ""};
}

// Rewrites what it accepts, because CLI11 would read a job array's "010" as octal.
inline CLI::Validator whole(int64_t least, int64_t most) {
  return {[=](std::string& text) {
            int64_t value = 0;
            const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
            if (problem != std::errc() || *end != '\0' || value < least || value > most) {
              return fmt::format("must be a whole number from {} to {}, not \"{}\"", least, most, text);
            }
            text = std::to_string(value);
            return std::string();
          },
          ""};
}

// An empty path is usually a variable that was never set.
inline const CLI::Validator kPath([](const std::string& text) { return text.empty() ? "the path is empty" : ""; }, "");
inline const CLI::Validator kNotNegative = within(0, FLT_MAX, "a number, 0 or more");

inline CLI::Validator one_of(const std::vector<std::string>& words) { return CLI::IsMember(words, CLI::ignore_case); }

}  // namespace ringlet
