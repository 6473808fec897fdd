// Any bytes, as a NumPy file and as a pickle, either load or are refused with an Error.
#include "io/formats/npy.h"
#include "io/formats/pickle.h"
#include "tests/fuzz/harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace ringlet;
  const std::string& path = as_file({reinterpret_cast<const char*>(bytes), size});
  load_or_refuse([&] { require(scan_pickle(path).longest_bytes.end <= static_cast<int64_t>(size)); });
  load_or_refuse([&] {
    for (const NpyEntry& entry : npy_entries(path)) {
      const Array array = read_npy(entry);
      require(array.bytes.size() == array.needed_bytes());
      array.text(element_count(array.shape) - 1);
      numbered_labels(array);
    }
  });
  return 0;
}
