#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "engine/trace.h"
#include "io/events/histogram.h"
#include "io/image/image.h"
#include "io/output_file.h"

namespace ringlet {

// A new TensorBoard event file, which is read after those that the folder has already. Readers see each addition at
// once.
class EventFile {
 public:
  // Readers drop what the earlier files say of `first_step` and later steps.
  EventFile(const std::filesystem::path& folder, int64_t first_step);

  void add_scalars(int64_t step, const std::map<std::string, double>& by_tag);
  void add_histogram(int64_t step, const std::string& tag, const Histogram& histogram);
  void add_image(int64_t step, const std::string& tag, const Image& image);
  void add_graph(const Trace& trace);

 private:
  OutputFile file_;
};

}  // namespace ringlet
