#pragma once

#include <memory>
#include <string>

#include "io/data/byte_store.h"

struct z_stream_s;

namespace ringlet {

// Whether a file that starts so is GZIP or ZLIB.
bool looks_compressed(std::string_view start);

// Reads a file from start to end, unpacking it on the way if it is `compressed`.
class Unpacker {
 public:
  Unpacker(const std::filesystem::path& path, bool compressed);

  // Fewer bytes only at the end, or where the compressed data is damaged or cut short: problem() then says which.
  int64_t read(char* to, int64_t bytes);
  const std::string& problem() const { return problem_; }

 private:
  int64_t inflate_to(char* to, int64_t bytes);

  InputFile file_;
  int64_t offset_ = 0;
  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
  std::string packed_;
  bool stream_ended_ = false;
  std::string problem_;
};

}  // namespace ringlet
