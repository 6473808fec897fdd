// How every command declares its flags, checks their values and prints its help, on top of CLI11.
#pragma once

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "train/plan/flags.h"
#include "train/record/text.h"

namespace ringlet {

// Numbers from `least` to `most`. Unlike CLI::Range it refuses NaN, and it speaks in words.
inline std::string check_real(const std::string& text, const Limits& limits) {
  double value = 0;
  const bool fits = CLI::detail::lexical_cast(text, value) && limits.least <= value && value <= limits.most;
  return fits ? "" : fmt::format("must be {}, not \"{}\"", limits.words, text);
}

// Rewrites what it accepts, because CLI11 would read a job array's "010" as octal.
inline std::string check_whole(std::string& text, const Limits& limits) {
  int64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || *end != '\0' || value < limits.least || value > limits.most)
    return fmt::format("must be a whole number from {:.0f} to {:.0f}, not \"{}\"", limits.least, limits.most, text);
  text = std::to_string(value);
  return "";
}

// What is wrong with a value, or nothing. An empty path is usually a variable that was never set.
inline std::string check_value(std::string& text, const Limits& limits) {
  if (limits.kind == Limits::Kind::path) return text.empty() ? "the path is empty" : "";
  return limits.kind == Limits::Kind::whole ? check_whole(text, limits) : check_real(text, limits);
}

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
  CLI::Option* add(const std::string& spelling, Value& value, const std::string& meaning, const Limits& limits = {}) {
    describe(spelling, meaning);
    CLI::Option* option = app_.add_option(spelling.substr(0, spelling.find_first_of(" .")), value);
    if (spelling.ends_with(",...")) option->delimiter(',');
    if (spelling.ends_with("...")) option->take_all();
    if (limits.kind != Limits::Kind::none)
      option->transform(CLI::Validator([=](std::string& text) { return check_value(text, limits); }, ""));
    if (limits.kind == Limits::Kind::seconds)  // CLI11 runs the last transform first.
      option->transform(CLI::AsNumberWithUnit(std::map<std::string, double>{{"s", 1}, {"m", 60}, {"h", 3600}}));
    return option;
  }

  CLI::Option* add(const std::string& name, bool& value, const std::string& meaning, const Limits& /*limits*/ = {}) {
    describe(name, meaning);
    return app_.add_flag(name, value);
  }

  template <Choice Value>
  CLI::Option* add(const std::string& name, Value& value, const std::string& meaning, const Limits& /*limits*/ = {}) {
    std::vector<std::string> words;
    for (const auto& choice : choices(value)) words.push_back(choice.first);
    describe(fmt::format("{} {}", name, fmt::join(words, "|")), meaning);
    const auto take = [&value](const std::string& word) { read_word(word, value); };
    return app_.add_option_function<std::string>(name, take)->transform(one_of(words));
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
