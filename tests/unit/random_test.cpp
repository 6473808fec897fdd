#include "kernels/random.h"

#include <Random123/philox.h>
#include <gmock/gmock.h>

#include <random>

namespace ringlet {
namespace {

TEST(RandomWords, AreThoseOfRandom123) {
  std::mt19937 generator(1);
  const auto word = [&] { return static_cast<uint32_t>(generator()); };
  for (int i = 0; i < 1000; ++i) {
    const r123::Philox4x32::key_type key{{word(), word()}};
    const r123::Philox4x32::ctr_type counter{{word(), word(), word(), word()}};
    const RandomWords ours =
        random_words(uint64_t{key[1]} << 32 | key[0], {{counter[0], counter[1], counter[2], counter[3]}});
    ASSERT_THAT(ours, testing::ElementsAreArray(r123::Philox4x32()(counter, key).v));
  }
}

}  // namespace
}  // namespace ringlet
