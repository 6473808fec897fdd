#pragma once

#include "dist/job/group.h"

namespace ringlet {

// The ranks of MPI_COMM_WORLD. MPI must be initialised; run_mpi_group() sees to that.
class MpiGroup final : public Group {
 public:
  MpiGroup();

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void exchange_on(Channel channel, View send, int to, View receive, int from) override;
  std::vector<std::string> gather_messages(const std::string& mine) override;
  std::unique_ptr<Collectives> native_collectives(Pool& pool) override;

 private:
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace ringlet
