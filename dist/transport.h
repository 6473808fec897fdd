#pragma once

#include "kernels/view.h"

namespace ringlet {

// All that the ring needs of a network.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Sends and receives at once, so that a ring of ranks cannot deadlock. It takes effect in order with the kernels of
  // the back end that the memory belongs to. Between hosts either view may be empty, and that half is left out.
  virtual void exchange(View send, int to, View receive, int from) = 0;
};

}  // namespace ringlet
