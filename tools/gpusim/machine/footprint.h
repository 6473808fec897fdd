// The bytes of global memory that one kernel or copy read and wrote, for finding races between streams.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

namespace gpusim {

class Footprint {
 public:
  struct Clash {
    uint64_t address;
    bool mine_writes;
    bool other_writes;
  };

  void add(uint64_t address, uint64_t size, bool writes);

  // A byte that both touched and at least one wrote.
  std::optional<Clash> clash_with(const Footprint& other) const;

 private:
  static constexpr uint64_t kPageBytes = 4096;
  using Bitmap = std::array<uint64_t, kPageBytes / 64>;

  struct Page {
    uint64_t number = 0;
    Bitmap read{};
    Bitmap written{};
  };

  std::map<uint64_t, Page> pages_;
  std::array<Page*, 1021> recent_{};  // By page number. The size is prime because strides are often powers of two.
};

}  // namespace gpusim
