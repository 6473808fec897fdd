// How every command declares its flags, checks their values and prints its help, on top of CLI11.
#pragma once

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cfloat>
#include <charconv>
#include <string>
#include <vector>

#include "engine/errors.h"
#include "train/record/text.h"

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

// The help is laid out here, so that it is the same with every release of CLI11: docs/reference.md is a copy of it.
class CommandLine {
 public:
  struct Description {
    std::string name;   // "ringlet eval"
    std::string usage;  // What follows the name.
    std::string summary;
    std::string example;
  };

  explicit CommandLine(Description description) : description_(std::move(description)) {
    app_.option_defaults()->take_last();
  }

  // For the flags that follow.
  void heading(const std::string& title) { help_ += fmt::format("\n{}:\n", title); }

  // `spelling` is as the help shows it: "--out DIR", "--data,--data-folder PATH", or a positional "MODEL".
  template <class Value>
  CLI::Option* option(const std::string& spelling, Value& value, const std::string& meaning) {
    describe(spelling, meaning);
    return app_.add_option(spelling.substr(0, spelling.find_first_of(" .")), value);
  }

  template <class Value>
  CLI::Option* choice(const std::string& name, const std::vector<std::string>& words, Value& value,
                      const std::string& meaning) {
    return option(fmt::format("{} {}", name, fmt::join(words, "|")), value, meaning)->transform(one_of(words));
  }

  void flag(const std::string& name, bool& value, const std::string& meaning) {
    describe(name, meaning);
    app_.add_flag(name, value);
  }

  void config_file(const std::string& meaning) {
    describe("--config FILE", meaning);
    app_.set_config("--config");
    app_.allow_config_extras(CLI::config_extras_mode::error);
  }

  // Returns false if it printed the help or the version, which is then all that there is to do.
  bool parse(std::vector<std::string> words) {
    heading("Help");
    describe("-h,--help", "Print this help");
    describe("--version", "Print Ringlet's version");
    app_.set_version_flag("--version", RINGLET_VERSION);
    try {
      std::ranges::reverse(words);  // CLI11 takes them from the back.
      app_.parse(words);
      return true;
    } catch (const CLI::CallForHelp&) {
      const auto& [name, usage, summary, example] = description_;
      fmt::print("Usage: {} {}\n\n{}{}\nExample:\n  {}\n", name, usage, hanging_paragraph("", 0, summary + "."), help_,
                 example);
    } catch (const CLI::CallForVersion&) {
      fmt::print("Ringlet {}\n", RINGLET_VERSION);
    } catch (const CLI::ConfigError& problem) {
      throw bad_input("{}: unknown setting ({}); the names are those in --help, without the leading --",
                      app_.get_config_ptr()->as<std::string>(), problem.what());
    } catch (const CLI::ParseError& problem) {
      throw bad_input("{} (see --help)", problem.what());
    }
    return false;
  }

  bool was_given(const std::string& name) const { return app_.count(name) > 0; }

 private:
  void describe(const std::string& spelling, const std::string& meaning) {
    constexpr size_t kMeaningColumn = 30;
    help_ += hanging_paragraph("  " + spelling, kMeaningColumn, meaning);
  }

  Description description_;
  CLI::App app_;
  std::string help_;
};

}  // namespace ringlet
