#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "dist/collectives.h"
#include "dist/transport.h"

namespace ringlet {

// The ranks of a job, and messages between their hosts' memories. All ranks make the same calls in the same order.
class Group : public Transport {
 public:
  // Every rank's message, in rank order.
  virtual std::vector<std::string> gather_messages(const std::string& mine) = 0;

  // The collectives of the library underneath, on host memory.
  virtual std::unique_ptr<Collectives> native_collectives(Pool& pool) = 0;

  bool is_root() const { return rank() == 0; }

  // Rank 0's message.
  std::string broadcast(const std::string& message) { return gather_messages(is_root() ? message : "").front(); }

  // Every rank's value, in rank order.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> gather(const T& mine) {
    std::vector<T> values;
    for (const std::string& bytes : gather_messages({reinterpret_cast<const char*>(&mine), sizeof(T)})) {
      std::memcpy(&values.emplace_back(), bytes.data(), sizeof(T));
    }
    return values;
  }

  // Runs work that may fail on some ranks only, and that does not communicate. If it throws anywhere, every rank throws
  // the error of the lowest rank that failed, so none goes on to wait for the others.
  void together(const std::function<void()>& work);

  // The same, for work that only rank 0 does.
  void on_root(const std::function<void()>& work);
};

// Runs `ranks` threads of this process as a group, and throws what the first of them threw. For tests.
void run_thread_group(int ranks, const std::function<void(const std::shared_ptr<Group>&)>& body);

// Runs this process as one rank of an MPI job, or alone if no launcher started it, and returns its exit status.
// If the body throws, the error is printed once, after the program's name, and the whole job ends.
int run_mpi_group(const std::string& program, const std::function<void(const std::shared_ptr<Group>&)>& body);

}  // namespace ringlet
