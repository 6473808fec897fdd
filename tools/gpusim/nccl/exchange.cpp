#include "tools/gpusim/nccl/exchange.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/gpusim/failure.h"
#include "tools/gpusim/nccl/reduction.h"

namespace gpusim {
namespace {

using namespace std::chrono_literals;

constexpr auto kDeadlockAfter = 300ms;  // The ranks' states are not read at one instant, so a deadlock must last.
constexpr auto kGiveUpAfter = 5s;       // A program that polls for errors has this long to notice a lost peer.

// Everything that the two ends of a message must agree on.
std::string label_of(const Call& call) {
  constexpr std::array kOps{"sum", "product", "max", "min", "average"};
  std::string label =
      fmt::format("{} of {} {}", call.is_collective() ? call.name() : "a message", call.count, name_of(call.type));
  if (call.kind >= Call::reduce && call.kind <= Call::reduce_scatter) label += fmt::format(" ({})", kOps.at(call.op));
  if (call.kind == Call::reduce || call.kind == Call::broadcast) label += fmt::format(" with root {}", call.peer);
  return call.captured ? label + " in a graph" : label;
}

// The most bytes that can move at once at `position` of a channel's circular buffer.
size_t run_length(const Channel& channel, uint64_t position, uint64_t available, uint64_t wanted) {
  return std::min({available, wanted, channel.buffer.size() - position % channel.buffer.size()});
}

}  // namespace

const char* Call::name() const {
  return std::array{"ncclSend",      "ncclRecv",          "ncclBroadcast", "ncclReduce",
                    "ncclAllReduce", "ncclReduceScatter", "ncclAllGather"}[kind];
}

void Exchange::plan() {
  Round messages;
  for (const Call& call : calls_) {
    if (call.is_collective()) {
      plan_collective(call);
      continue;
    }
    const bool sends = call.kind == Call::send;
    const auto* data = static_cast<const char*>(sends ? call.input : call.output);
    messages.transfers.push_back({sends, call.peer, data, call.count * size_of(call.type), label_of(call)});
  }
  rounds_.push_back(std::move(messages));
}

// Every collective is at most two rounds: the owner of each part gathers and reduces it, and then hands it out.
void Exchange::plan_collective(const Call& call) {
  const int ranks = comm_->size;
  const int me = comm_->rank;
  const size_t bytes = call.count * size_of(call.type);
  const auto* input = static_cast<const char*>(call.input);
  auto* output = static_cast<char*>(call.output);
  const std::string label = label_of(call);

  const bool has_root = call.kind == Call::broadcast || call.kind == Call::reduce;
  const auto start_of = [&](int rank) -> size_t {
    if (has_root) return rank > call.peer ? bytes : 0;
    return call.kind == Call::all_reduce ? call.count * rank / ranks * size_of(call.type) : bytes * rank;
  };
  const auto length_of = [&](int rank) { return start_of(rank + 1) - start_of(rank); };
  char* own_output = call.kind == Call::all_reduce ? output + start_of(me) : output;

  if (call.kind != Call::broadcast && call.kind != Call::all_gather) {
    const size_t length = length_of(me);
    const auto parts = std::make_shared<std::vector<char>>(length * ranks);
    Round& round = rounds_.emplace_back();
    for (int step = 0; step < ranks; ++step) {
      const int peer = (me + 1 + step) % ranks;  // Summed in the order of a ring that ends here.
      round.transfers.push_back({true, peer, input + start_of(peer), length_of(peer), label});
      round.transfers.push_back({false, peer, parts->data() + step * length, length, label});
    }
    round.finish = [=] {
      reduce(parts->data(), ranks, length / size_of(call.type), call.type, call.op);
      copy_in_step(own_output, parts->data(), length);
    };
  }
  if (call.kind != Call::reduce && call.kind != Call::reduce_scatter) {
    const char* own = call.kind == Call::all_reduce ? own_output : input;
    Round& round = rounds_.emplace_back();
    for (int peer = 0; peer < ranks; ++peer) {
      if (peer == me && own == output + start_of(me)) continue;
      round.transfers.push_back({true, peer, own, length_of(me), label});
      round.transfers.push_back({false, peer, output + start_of(peer), length_of(peer), label});
    }
  }
}

bool Exchange::send(Transfer& transfer) const {
  Channel& channel = comm_->board.channel(comm_->rank, transfer.peer);
  if (!std::exchange(transfer.posted, true)) {
    *fmt::format_to_n(channel.label.data(), channel.label.size() - 1, "{}", transfer.label).out = '\0';
    ++channel.messages_posted;
    return true;
  }
  const uint64_t position = channel.bytes_written;
  const size_t room = channel.buffer.size() - (position - channel.bytes_read);
  const size_t bytes = run_length(channel, position, room, transfer.bytes - transfer.moved);
  copy_in_step(&channel.buffer[position % channel.buffer.size()], transfer.data + transfer.moved, bytes);
  transfer.moved += bytes;
  channel.bytes_written += bytes;
  transfer.done = channel.messages_received == channel.messages_posted && transfer.moved == transfer.bytes;
  return bytes > 0 || transfer.done;
}

bool Exchange::receive(Transfer& transfer) const {
  Channel& channel = comm_->board.channel(transfer.peer, comm_->rank);
  if (channel.messages_received == channel.messages_posted) return false;
  if (transfer.label != channel.label.data()) {
    fail("NCCL calls do not match\n  rank {} has {}\n  rank {} has {}", transfer.peer, channel.label.data(),
         comm_->rank, transfer.label);
  }
  const uint64_t position = channel.bytes_read;
  const size_t bytes = run_length(channel, position, channel.bytes_written - position, transfer.bytes - transfer.moved);
  copy_in_step(const_cast<char*>(transfer.data) + transfer.moved, &channel.buffer[position % channel.buffer.size()],
               bytes);
  transfer.moved += bytes;
  channel.bytes_read += bytes;
  transfer.done = transfer.moved == transfer.bytes;
  if (transfer.done) ++channel.messages_received;
  return bytes > 0 || transfer.done;
}

Progress Exchange::operator()() {
  if (!std::exchange(planned_, true)) plan();
  Member& me = comm_->board.member(comm_->rank);
  const uint64_t doorbell = me.doorbell;
  bool moved = false;
  while (!rounds_.empty() && !comm_->aborted) {
    std::array<RankSet, 2> busy{};  // By direction. Messages to one peer keep their order.
    for (Transfer& transfer : rounds_.front().transfers) {
      RankSet& blocked = busy[transfer.sends ? 1 : 0];
      while (!transfer.done && (blocked >> transfer.peer & 1) == 0 &&
             (transfer.sends ? send(transfer) : receive(transfer))) {
        me.stalled_at = 0;
        ++comm_->board.member(transfer.peer).doorbell;
        hopeless_since_ = {};
        moved = true;
      }
      if (!transfer.done) blocked |= RankSet{1} << transfer.peer;
    }
    if ((busy[0] | busy[1]) != 0) {
      if (!moved) note_stall(doorbell, busy[0] | busy[1]);
      return moved ? Progress::some : Progress::none;
    }
    if (rounds_.front().finish) rounds_.front().finish();
    rounds_.pop_front();
  }
  return Progress::done;
}

// Real NCCL would hang in silence in both of these cases.
void Exchange::note_stall(uint64_t doorbell, RankSet peers) {
  const Board& board = comm_->board;
  Member& me = board.member(comm_->rank);
  me.waiting_for = peers;
  me.stalled_at = doorbell + 1;

  int gone = -1;
  for (int peer = 0; peer < comm_->size; ++peer) {
    if ((peers >> peer & 1) != 0 && board.has_gone(peer) && me.doorbell == doorbell) gone = peer;
  }
  const RankSet stalled = board.stalled_with(comm_->rank);
  const auto now = std::chrono::steady_clock::now();
  if (gone < 0 && stalled == 0) {
    hopeless_since_ = {};
    return;
  }
  if (hopeless_since_ == decltype(now){}) hopeless_since_ = now;
  if (gone >= 0) comm_->error = ncclRemoteError;
  if (gone >= 0 && now - hopeless_since_ > kGiveUpAfter) {
    fail("NCCL deadlock: rank {} waits in {} for rank {}, which has gone", comm_->rank, calls_[0].name(), gone);
  }
  if (gone < 0 && now - hopeless_since_ > kDeadlockAfter) {
    fail(
        "NCCL deadlock: rank {} waits in {} among {} ranks that all wait for each other; does a send lack its receive, "
        "or a group round both?",
        comm_->rank, calls_[0].name(), std::popcount(stalled));
  }
}

}  // namespace gpusim
