#include "kernels/profiler_range.h"

#include <nvtx3/nvToolsExt.h>

namespace ringlet {

ProfilerRange::ProfilerRange(const char* name) { nvtxRangePushA(name); }
ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

}  // namespace ringlet
