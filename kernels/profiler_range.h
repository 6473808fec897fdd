#pragma once

namespace ringlet {

// Names a stretch of the host's work on Nsight's timeline, through NVTX. Costs next to nothing without a profiler.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();
};

}  // namespace ringlet
