#include "dist/two_level_ring.h"

#include <algorithm>
#include <numeric>

namespace ringlet {

TwoLevelRing::TwoLevelRing(int rank, const std::vector<int>& hosts, const Connect& connect, Pool& pool)
    : Collectives(rank, static_cast<int>(hosts.size()), pool), places_(hosts.size()) {
  std::vector<int> grid(size());  // Row after row.
  std::iota(grid.begin(), grid.end(), 0);
  std::ranges::sort(grid, {}, [&](int other) { return std::pair(hosts[other], other); });
  int width = 0;
  for (const int host : hosts) width = std::gcd(width, static_cast<int>(std::ranges::count(hosts, host)));

  const auto own = static_cast<int>(std::ranges::find(grid, rank) - grid.begin());
  std::vector<int> row;
  std::vector<int> column;
  for (int cell = 0; cell < size(); ++cell) {
    places_[grid[cell]] = cell % width * (size() / width) + cell / width;
    if (cell / width == own / width) row.push_back(grid[cell]);
    if (cell % width == own % width) column.push_back(grid[cell]);
  }
  row_ = std::make_unique<Level>(row, connect, pool);
  column_ = std::make_unique<Level>(column, connect, pool);
}

// Neither half writes to what it has sent, so its sends may last until it ends.
void TwoLevelRing::reduce_scatter(View buffer) {
  row_->ring.reduce_scatter(buffer);
  column_->ring.reduce_scatter(row_->ring.own_slice(buffer));
  row_->links->finish_sends();
  column_->links->finish_sends();
}

void TwoLevelRing::all_gather(View buffer) {
  column_->ring.all_gather(row_->ring.own_slice(buffer));
  row_->ring.all_gather(buffer);
  column_->links->finish_sends();
  row_->links->finish_sends();
}

}  // namespace ringlet
