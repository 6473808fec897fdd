// Runs the launcher as a user would.
#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <string>

struct Outcome {
  int status = 0;      // 128 plus the signal, if one ended the command.
  std::string output;  // Standard output and standard error.
};

inline Outcome run_shell(const std::string& command) {
  Outcome outcome;
  std::FILE* pipe = popen(("ulimit -c 0; " + command + " 2>&1").c_str(), "r");  // NOLINT(bugprone-command-processor)
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) outcome.output += static_cast<char>(c);
  const int status = pclose(pipe);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return outcome;
}

inline std::string in_quotes(const std::string& path) { return "'" + path + "'"; }
inline std::string program(const std::string& name) { return in_quotes(PROGRAM_FOLDER "/" + name); }
inline Outcome gpusim(const std::string& arguments) { return run_shell(in_quotes(GPUSIM) + " " + arguments); }
