// Adds 100,000 numbers to as many others. The argument is the number of threads in a block.
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <string>

#include "examples/first_kernel/add.h"

int main(int argc, char** argv) try {
  const int threads = argc > 1 ? std::stoi(argv[1]) : 256;
  if (threads < 1) throw std::invalid_argument("a block needs at least one thread");
  std::vector<float> numbers(100'000);
  std::iota(numbers.begin(), numbers.end(), 1.0F);
  const std::vector<float> sums = add_on_gpu(numbers, numbers, threads);
  std::printf("%g, %g, ... %g\n", sums[0], sums[1], sums.back());
} catch (const std::exception& error) {
  std::fprintf(stderr, "first_kernel: %s\n", error.what());
  return 1;
}
