// Any bytes, as IDX images and as IDX labels, either load or are refused with an Error.
#include "io/formats/idx.h"
#include "tests/fuzz/harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace ringlet;
  const std::string& path = as_file({reinterpret_cast<const char*>(bytes), size});
  load_or_refuse([&] { require(!read_idx_labels(path).empty()); });
  load_or_refuse([&] {
    const ImageArray images = read_idx_images(path);
    std::vector<uint8_t> pixels(images.shape.h * images.shape.w * images.shape.c);
    require(images.array.bytes.size() == images.shape.n * std::ssize(pixels));
    images.read(images.shape.n - 1, pixels);
  });
  return 0;
}
