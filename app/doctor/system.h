// Asks the operating system.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ringlet {

std::string first_line_of(const std::filesystem::path& file);  // Empty if it cannot be read.
std::optional<std::string> find_on_path(const std::string& program);

struct Ran {
  bool succeeded = false;
  bool timed_out = false;
  std::string output;  // Both streams.
};

// Runs a program, named by its path, and waits for it to end. One that takes too long is ended.
Ran run_program(std::vector<std::string> command, std::chrono::seconds patience);

}  // namespace ringlet
