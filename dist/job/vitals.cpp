#include "dist/job/vitals.h"

#include <utility>

namespace ringlet {

void Vitals::set_activity(std::string name) {
  const std::scoped_lock lock(mutex_);
  activity_ = {std::move(name), activity_.number + 1};
  note_progress();
}

Vitals::Activity Vitals::activity() const {
  const std::scoped_lock lock(mutex_);
  return activity_;
}

void Vitals::set_probe(const void* link, Probe probe) {
  const std::scoped_lock lock(mutex_);
  probes_.erase(link);
  if (probe) probes_.emplace(link, std::move(probe));
}

bool Vitals::may_be_waiting() const {
  const std::scoped_lock lock(mutex_);
  return is_waiting() || !probes_.empty();
}

std::string Vitals::link_error() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [link, probe] : probes_) {
    if (std::string error = probe(); !error.empty()) return error;
  }
  return "";
}

void Vitals::set_hook(Hook hook) {
  const std::scoped_lock lock(mutex_);
  hook_ = std::move(hook);
}

void Vitals::run_hook(const Error& error) const {
  const std::scoped_lock lock(mutex_);
  if (hook_) hook_(error);
}

}  // namespace ringlet
