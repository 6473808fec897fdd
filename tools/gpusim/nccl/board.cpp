#include "tools/gpusim/nccl/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstring>

#include "tools/gpusim/failure.h"

namespace gpusim {

// Fresh shared memory is all zeros, which is the starting state of everything in it.
Board::Board(const std::string& name, int world_size)
    : name_(name),
      world_size_(world_size),
      bytes_(kMaxRanks * sizeof(Member) + world_size * world_size * sizeof(Channel)) {
  const int descriptor = shm_open(name.c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
  const int error = descriptor < 0 ? errno : posix_fallocate(descriptor, 0, static_cast<off_t>(bytes_));
  memory_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (error != 0 || memory_ == MAP_FAILED) {
    forget_name();
    fail("cannot get {} bytes of /dev/shm for NCCL: {}", bytes_, std::strerror(error != 0 ? error : ENOMEM));
  }
  close(descriptor);
}

Board::~Board() { munmap(memory_, bytes_); }

void Board::forget_name() const { shm_unlink(name_.c_str()); }

Member& Board::member(int rank) const { return static_cast<Member*>(memory_)[rank]; }

Channel& Board::channel(int from, int to) const {
  return reinterpret_cast<Channel*>(&member(kMaxRanks))[from * world_size_ + to];
}

bool Board::has_gone(int rank) const {
  return member(rank).state == Member::left || kill(member(rank).process, 0) != 0;
}

RankSet Board::stalled_with(int rank) const {
  RankSet seen = 0;
  for (RankSet reached = RankSet{1} << rank; reached != seen;) {
    const int next = std::countr_zero(reached & ~seen);
    if (member(next).stalled_at != member(next).doorbell + 1) return 0;
    seen |= RankSet{1} << next;
    reached |= member(next).waiting_for;
  }
  return seen;
}

}  // namespace gpusim
