#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <functional>

namespace ringlet {

// Checks a RapidCheck property, on the same cases in every run.
inline void check_property(const std::function<void()>& property) {
  const rc::detail::TestParams params{.seed = 1, .maxSuccess = 300};
  const rc::detail::TestResult result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << result;
}

// Only inside a property.
inline int any_below(size_t end) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, static_cast<int>(end)));
}

}  // namespace ringlet
