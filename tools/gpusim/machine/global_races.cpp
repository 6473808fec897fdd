#include "tools/gpusim/machine/global_races.h"

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {
namespace {

constexpr uint64_t kWidestCell = 16;

// Programs read a word plainly before these atomics, for a first guess or to spare one that would change nothing.
bool tolerates_peeks(const Instruction& instruction) {
  const std::string_view mnemonic = instruction.details->statement->mnemonic;
  return std::ranges::any_of(std::array{".cas", ".min", ".max"},
                             [&](auto op) { return mnemonic.find(op) != mnemonic.npos; });
}

}  // namespace

// Asynchronous copies count as the issuing thread's own accesses.
struct GlobalRaces::Access {
  const Accessor& who;
  Stamp stamp;           // Without the lane.
  uint32_t first_epoch;  // Of the cluster.
  uint32_t cleared = 0;  // Neighbouring cells mostly share an epoch, which then need not be looked up again.

  // Whether a read is from before the block's last __syncthreads, and so the least likely to race.
  bool is_settled(Stamp read) const { return read.epoch - first_epoch < who.warp.block.settled; }
};

GlobalRaces::Access GlobalRaces::begin(const Accessor& who, bool writes) const {
  const uint32_t first = clusters_.back().first_epoch;
  const auto instruction = static_cast<uint32_t>(&who.instruction - who.warp.cluster.kernel.code.data());
  return {who, {first + who.warp.epoch, 0, who.atomic, writes, instruction}, first};
}

void GlobalRaces::leave(const Cluster& cluster) {
  const uint32_t first = clusters_.back().first_epoch;
  for (const Block& block : cluster.blocks) clusters_.back().blocks.push_back(block.position);
  for (Epoch epoch = 0; epoch < cluster.timeline.next(); ++epoch) origins_.push_back(origin_of(cluster, first + epoch));
  clusters_.push_back({.first_epoch = first + cluster.timeline.next()});
}

void GlobalRaces::read(const Accessor& who, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size) {
  Access access = begin(who, false);
  for (const int lane : each(lanes)) {
    if (who.atomic) acquire(who.warp, addresses[lane]);
    touch(access, lane, addresses[lane], std::countr_zero(size), false);
  }
}

void GlobalRaces::write(const Accessor& who, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size,
                        Mask changed) {
  Access access = begin(who, true);
  for (const int lane : each(lanes)) {
    touch(access, lane, addresses[lane], std::countr_zero(size), has(changed, lane));
    if (who.atomic) release(who.warp, addresses[lane]);
  }
}

void GlobalRaces::touch_range(const Accessor& who, int lane, uint64_t address, uint64_t size, bool writes,
                              bool changes) {
  Access access = begin(who, writes);
  const int shift = std::countr_zero(address | size | kWidestCell);
  for (uint64_t done = 0; done < size; done += 1 << shift) touch(access, lane, address + done, shift, changes);
}

GlobalRaces::Page& GlobalRaces::page_at(uint64_t address, int shift) {
  const uint64_t number = address / kPageBytes;
  Page*& page = recent_[number % recent_.size()];
  if (page == nullptr || page->number != number) [[unlikely]] {
    page = &pages_[number];
    if (page->cells.empty()) *page = {number, shift, std::vector<Cell>(kPageBytes >> shift)};
  }
  if (shift < page->shift) [[unlikely]] {
    std::vector<Cell> finer(kPageBytes >> shift);
    for (size_t i = 0; i < finer.size(); ++i) finer[i] = page->cells[i >> (page->shift - shift)];
    *page = {number, shift, std::move(finer)};
  }
  return *page;
}

inline void GlobalRaces::touch(Access& access, int lane, uint64_t address, int shift, bool changes) {
  Page& page = page_at(address, shift);
  Stamp mine = access.stamp;
  mine.lane = lane;
  Cell* cell = &page.cells[address % kPageBytes >> page.shift];
  for (const Cell* end = cell + (1 << (shift - page.shift)); cell < end; ++cell) {
    // Many threads may raise one flag: the order does not matter if the value is the same.
    if (cell->write.epoch != 0 && (changes || !mine.writes || cell->write.instruction != mine.instruction)) {
      check(access, lane, address, cell->write);
    }
    if (mine.writes) {
      for (const Stamp read : {cell->first_read, cell->last_read}) {
        if (read.epoch != 0 && !read.atomic) check(access, lane, address, read);
      }
      if (!mine.atomic) *cell = {};
      if (cell->write.epoch != 0 && !cell->write.atomic) cell->first_read = cell->write;
      if (cell->write.atomic && cell->last_read.epoch == 0) cell->last_read = cell->write;
      cell->write = mine;
    } else if (!mine.atomic) {
      if (cell->last_read.atomic) check(access, lane, address, cell->last_read);
      if (cell->first_read.epoch == 0 || access.is_settled(cell->first_read)) cell->first_read = mine;
      cell->last_read = mine;
    }
  }
}

void GlobalRaces::check(Access& access, int lane, uint64_t address, Stamp earlier) const {
  const bool same_thread = earlier.epoch == access.stamp.epoch && static_cast<int>(earlier.lane) == lane;
  if (same_thread || (earlier.atomic && access.stamp.atomic) || earlier.epoch == access.cleared) return;
  const Kernel& kernel = access.who.warp.cluster.kernel;
  if (knows(access.who.warp, earlier.epoch)) {
    access.cleared = earlier.epoch;
    return;
  }
  if (!earlier.writes && tolerates_peeks(access.who.instruction)) return;
  if (!access.stamp.writes && tolerates_peeks(kernel.code[earlier.instruction])) return;
  if (access.who.warp.cluster.launch.allows_global_races) return;
  const Cluster& cluster = access.who.warp.cluster;
  const Origin origin = origin_of(cluster, earlier.epoch);
  const Past& past = clusters_[cluster_of(earlier.epoch)];
  const Dim block = past.blocks.empty() ? cluster.blocks[origin.block].position : past.blocks[origin.block];
  throw Fault(lane, "global-memory race: a {} {}, with no {} since block {}, thread {} {} it at {}",
              access.stamp.writes ? "write" : "read", cluster.memory.describe(address),
              block == access.who.warp.block.position ? "barrier" : "fence and atomic", block.describe(),
              cluster.launch.block.position_of(origin.warp * kWarpSize + earlier.lane).describe(),
              earlier.writes ? "wrote" : "read", kernel.where(kernel.code[earlier.instruction]));
}

// Searches the warp's own clock, then those that were released at the flags in it, and so on.
bool GlobalRaces::knows(const Warp& warp, uint32_t epoch) const {
  const uint32_t home = cluster_of(epoch);
  const uint32_t agent = origin_of(warp.cluster, epoch).agent;
  std::vector<std::pair<uint32_t, const Clock*>> waiting;
  std::unordered_map<const Flag*, size_t> searched;
  std::pair<uint32_t, const Clock*> next{clusters_.size() - 1, &warp.knowledge.finished};
  for (size_t index = 0;; next = waiting[index++]) {
    const auto [cluster, clock] = next;
    if (cluster == home && clock->covers(agent, epoch - clusters_[home].first_epoch)) return true;
    for (const auto& [stand_in, flag] : clusters_[cluster].flags) {
      for (size_t& count = searched[flag]; clock->covers(stand_in, count + 1); ++count) {
        waiting.emplace_back((*flag)[count].cluster, &(*flag)[count].known);
      }
    }
    if (index == waiting.size()) return false;
  }
}

uint32_t GlobalRaces::cluster_of(uint32_t epoch) const {
  if (epoch >= clusters_.back().first_epoch) return clusters_.size() - 1;
  return std::ranges::upper_bound(clusters_, epoch, {}, &Past::first_epoch) - clusters_.begin() - 1;
}

GlobalRaces::Origin GlobalRaces::origin_of(const Cluster& cluster, uint32_t epoch) const {
  const uint32_t first = clusters_.back().first_epoch;
  if (epoch < first) return origins_[epoch];
  const uint32_t agent = cluster.timeline.agent_of[epoch - first];
  const Warp& warp = *cluster.timeline.agents[agent].issuer;
  return {agent, static_cast<uint16_t>(warp.block.rank), static_cast<uint16_t>(warp.index)};
}

void GlobalRaces::acquire(Warp& warp, uint64_t address) {
  const auto found = flags_.find(address);
  if (found == flags_.end()) return;
  const Flag* flag = &found->second;
  auto& flags = clusters_.back().flags;
  auto known = std::ranges::find(flags, flag, &std::pair<uint32_t, const Flag*>::second);
  if (known == flags.end()) known = flags.emplace(known, warp.cluster.timeline.add_agent(Agent::warp, &warp), flag);
  warp.knowledge.finished.learn(known->first, flag->size());
}

void GlobalRaces::release(Warp& warp, uint64_t address) {
  if (warp.knowledge.published.empty()) return;
  flags_[address].push_back({static_cast<uint32_t>(clusters_.size() - 1), warp.knowledge.published});
}

}  // namespace gpusim
