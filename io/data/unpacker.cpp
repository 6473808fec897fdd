#include "io/data/unpacker.h"

#include <zlib.h>

#include "engine/errors.h"

namespace ringlet {
namespace {

constexpr int kPackedBytes = 32 << 10;
constexpr int kGzipOrZlib = MAX_WBITS + 32;

void close_stream(z_stream* stream) {
  inflateEnd(stream);
  delete stream;
}

}  // namespace

bool looks_compressed(std::string_view start) {
  if (start.size() < 2) return false;
  const auto first = static_cast<uint8_t>(start[0]);
  const auto second = static_cast<uint8_t>(start[1]);
  const bool zlib = (first & 0x8F) == Z_DEFLATED && (first * 256 + second) % 31 == 0;  // RFC 1950.
  return zlib || start.starts_with("\x1F\x8B");
}

Unpacker::Unpacker(const std::filesystem::path& path, bool compressed)
    : file_(path), stream_(compressed ? new z_stream{} : nullptr, close_stream) {
  if (!compressed) return;
  if (inflateInit2(stream_.get(), kGzipOrZlib) != Z_OK) throw std::bad_alloc();
  packed_.resize(kPackedBytes);
}

int64_t Unpacker::read(char* to, int64_t bytes) {
  if (stream_) return inflate_to(to, bytes);
  const int64_t got = file_.read_some(offset_, to, bytes);
  offset_ += got;
  return got;
}

int64_t Unpacker::inflate_to(char* to, int64_t bytes) {
  z_stream& stream = *stream_;
  stream.next_out = reinterpret_cast<Bytef*>(to);
  stream.avail_out = bytes;
  while (stream.avail_out > 0 && problem_.empty()) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream.avail_in = file_.read_some(offset_, packed_.data(), kPackedBytes);
      offset_ += stream.avail_in;
    }
    if (stream_ended_ && stream.avail_in == 0) break;
    if (stream_ended_) inflateReset(&stream);  // Compressed files may be joined end to end.
    const int status = inflate(&stream, Z_NO_FLUSH);
    stream_ended_ = status == Z_STREAM_END;
    if (status == Z_BUF_ERROR) {
      problem_ = "the compressed data is cut short";
    } else if (status != Z_OK && !stream_ended_) {
      problem_ = fmt::format("the compressed data is damaged ({})", stream.msg ? stream.msg : zError(status));
    }
  }
  return bytes - stream.avail_out;
}

}  // namespace ringlet
