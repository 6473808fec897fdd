// What the functions of the stand-in for libnccl share.
#pragma once

#include "tools/gpusim/failure.h"
#include "tools/gpusim/nccl/exchange.h"

struct ncclComm {
  std::shared_ptr<gpusim::Communicator> state;  // Work that is queued or in a graph shares it.
};

namespace gpusim {

// What a thread has asked for since its outermost ncclGroupStart.
struct Group {
  int depth = 0;
  std::vector<ncclComm_t> joining;
  std::vector<Call> calls;
  ncclResult_t error = ncclSuccess;
};

Group& open_group();

// Waits for the other ranks of a new communicator.
ncclResult_t finish_joining(ncclComm_t comm);

template <class... Args>
ncclResult_t refuse(ncclResult_t code, fmt::format_string<Args...> format, Args&&... args) {
  fmt::print(stderr, "gpusim: NCCL returns \"{}\": {}\n", ncclGetErrorString(code),
             fmt::format(format, std::forward<Args>(args)...));
  if (open_group().depth > 0) open_group().error = code;
  return code;
}

}  // namespace gpusim
