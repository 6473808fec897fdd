#include "dist/job/group.h"

#include <algorithm>

#include "engine/errors.h"

namespace ringlet {

void Group::together(const std::function<void()>& work) {
  std::string outcome;  // Empty, or the cause as one character and then the message.
  try {
    work();
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    outcome = static_cast<char>(error.cause()) + std::string(error.what());
  }

  const std::vector<std::string> outcomes = gather_messages(outcome);
  const auto failed = std::ranges::find_if_not(outcomes, &std::string::empty);
  if (failed == outcomes.end()) return;
  const std::string where = failed == outcomes.begin() ? "" : fmt::format("rank {}: ", failed - outcomes.begin());
  throw Error(where + failed->substr(1), static_cast<Error::Cause>(failed->front()));
}

void Group::on_root(const std::function<void()>& work) {
  together([&] {
    if (is_root()) work();
  });
}

}  // namespace ringlet
