#include "train/record/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "train/record/text.h"

namespace ringlet {
namespace {

using namespace std::chrono_literals;

std::string clock_time(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void emit(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

// mpirun gives ranks a terminal for stdout even when its own goes to a file, but never for stderr.
Console::Console(const Plan& plan, bool every_report)
    : plan_(plan), every_report_(every_report), terminal_(isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0) {}

void Console::print(const std::string& text) {
  emit(line_open_ ? "\n" + text : text);
  line_open_ = false;
}

void Console::print_progress(const Progress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (!every_report_ && now < next_report_ && progress.step < plan_.steps) return;
  next_report_ = now + (terminal_ ? 100ms : 5s);

  const auto samples_left = static_cast<double>((plan_.steps - progress.step) * plan_.epochs.batch_size);
  const std::string text = fmt::format("step {:>{}}/{}  epoch {}  loss {:.4f}  {} samples/s  {} left", progress.step,
                                       std::to_string(plan_.steps).size(), plan_.steps, plan_.epoch_of(progress.step),
                                       progress.score.loss, with_commas(std::llround(progress.samples_per_second)),
                                       clock_time(samples_left / progress.samples_per_second));
  line_open_ = terminal_ && !every_report_;
  emit(line_open_ ? "\r" + text + "\x1B[K" : text + "\n");
}

void Console::print_score(int64_t step, const std::string& split, const Score& score,
                          const std::optional<Score>& baseline) {
  std::string text = score.regression ? fmt::format("mse {:.6g}", score.loss)
                                      : fmt::format("accuracy {:.2f}%, loss {:.4f}", 100 * score.accuracy, score.loss);
  text += fmt::format(" on {} {}", with_commas(score.count), plan_.problem.is_table() ? "rows" : "images");
  if (baseline) {
    text += score.regression
                ? fmt::format("; baseline {:.6g}, always predicting the mean", baseline->loss)
                : fmt::format("; baseline {:.2f}%, always predicting the commonest class", 100 * baseline->accuracy);
  }
  print(fmt::format("{} after step {}: {}\n", split, step, text));
}

}  // namespace ringlet
