#include "engine/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "kernels/backend.h"
#include "kernels/cpu/peak.h"

namespace ringlet {
namespace {

constexpr const char* kOther = "other";  // What no scope covers.
constexpr double kGiga = 1e9;

void add_to(Work& sum, const Work& work) {
  sum.flops += work.flops;
  sum.bytes += work.bytes;
}

std::string without_trailing_spaces(const std::string& text) { return text.substr(0, text.find_last_not_of(' ') + 1); }

}  // namespace

Profile::Scope::Scope(Profile* profile, const std::string& name, const Work& work, const std::string& pass)
    : profile_(profile != nullptr && !profile->open_.empty() ? profile : nullptr) {
  if (profile_ == nullptr) return;
  line_ = profile_->open(name, pass);
  add(work);
}

Profile::Scope::~Scope() noexcept(false) {
  if (profile_ == nullptr) return;
  if (std::uncaught_exceptions() == 0) profile_->charge_innermost();
  profile_->open_.pop_back();
}

void Profile::Scope::add(const Work& work) const {
  if (profile_ != nullptr) add_to(profile_->lines_[line_].work, work);
}

void Profile::begin_step() {
  if (steps_++ == kWarmUpSteps) lines_.clear();
  open(kOther, "");
}

void Profile::end_step() {
  charge_innermost();
  open_.clear();
}

size_t Profile::open(const std::string& name, const std::string& pass) {
  charge_innermost();
  const auto found =
      std::ranges::find_if(lines_, [&](const Line& line) { return line.name == name && line.pass == pass; });
  open_.push_back(found - lines_.begin());
  if (found == lines_.end()) lines_.push_back({.name = name, .pass = pass});
  return open_.back();
}

void Profile::charge_innermost() {
  backend_.synchronize();
  const Clock::time_point now = Clock::now();
  if (!open_.empty()) lines_[open_.back()].seconds += std::chrono::duration<double>(now - charged_until_).count();
  charged_until_ = now;
}

std::string Profile::report(int threads) const {
  if (lines_.empty()) return "Profile  no step was taken\n";
  const int64_t steps = steps_ > kWarmUpSteps ? steps_ - kWarmUpSteps : steps_;
  const double peak = backend_.stream() == nullptr ? cpu::measure_peak_flops(threads) : 0;

  // The ops in the order that they ran, then the other lines, and last what no scope covers.
  std::vector<Line> rows;
  std::ranges::copy_if(lines_, std::back_inserter(rows), [](const Line& line) { return !line.pass.empty(); });
  std::copy_if(lines_.begin() + 1, lines_.end(), std::back_inserter(rows),
               [](const Line& line) { return line.pass.empty(); });
  rows.push_back(lines_.front());

  Line total{.name = "step"};
  size_t width = 0;
  for (const Line& row : rows) {
    total.seconds += row.seconds;
    add_to(total.work, row.work);
    width = std::max(width, row.name.size());
  }
  rows.push_back(total);

  std::string text = fmt::format("Profile  the mean of {} step{}", steps, steps == 1 ? "" : "s");
  if (peak > 0) text += fmt::format("; the multiply-add peak is {:.0f} GFLOP/s", peak / kGiga);
  const auto print = [&](const auto&... cells) {
    text +=
        without_trailing_spaces(fmt::format("\n  {1:<{0}}  {2:<8}{3:>10}{4:>9}{5:>9}{6:>9}{7:>8}", width, cells...));
  };
  print("", "pass", "ms", "of step", "GFLOP/s", peak > 0 ? "of peak" : "", "GB/s");
  for (const auto& [name, pass, work, seconds] : rows) {
    print(name, pass, fmt::format("{:.3f}", 1000 * seconds / static_cast<double>(steps)),
          fmt::format("{:.1f}%", 100 * seconds / total.seconds),
          work.flops > 0 ? fmt::format("{:.1f}", work.flops / seconds / kGiga) : "",
          work.flops > 0 && peak > 0 ? fmt::format("{:.0f}%", 100 * work.flops / seconds / peak) : "",
          work.bytes > 0 ? fmt::format("{:.1f}", work.bytes / seconds / kGiga) : "");
  }
  return text + "\n";
}

}  // namespace ringlet
