#include <dlfcn.h>

#include <array>
#include <filesystem>

#include "engine/errors.h"
#include "io/data/byte_store.h"
#include "io/foreign.h"
#include "io/image/formats.h"
#include "io/installation.h"

namespace ringlet {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  const char* loader;
};

constexpr std::array kSignatures{
    Signature{0, "\xFF\xD8\xFF", "jpegload_buffer"}, Signature{0, "\x89PNG", "pngload_buffer"},
    Signature{0, "GIF8", "gifload_buffer"},          Signature{0, "II*\0"sv, "tiffload_buffer"},
    Signature{0, "MM\0*"sv, "tiffload_buffer"},      Signature{8, "WEBP", "webpload_buffer"},
    Signature{4, "ftyphei", "heifload_buffer"},      Signature{4, "ftypmif1", "heifload_buffer"},
    Signature{4, "ftypavif", "heifload_buffer"},     Signature{0, "BM", "magickload_buffer"},
    Signature{0, "II+\0"sv, "tiffload_buffer"},      Signature{0, "MM\0+"sv, "tiffload_buffer"},
};

// libvips brings a hundred libraries with it, so it is linked to a module that only a run with images opens.
decltype(&ringlet_decode_image) open_decoder() {
  const std::filesystem::path file = installation_prefix() / "lib/libringlet_vips.so";
  if (!std::filesystem::exists(file))
    throw failure("this build cannot decode images; build it with libvips and -DRINGLET_IMAGES=ON");
  void* module = dlopen(file.c_str(), RTLD_NOW);
  void* function = module != nullptr ? dlsym(module, "ringlet_decode_image") : nullptr;
  if (function == nullptr) throw failure("cannot load the image decoder: {}", dlerror());
  return reinterpret_cast<decltype(&ringlet_decode_image)>(function);
}

}  // namespace

const char* loader_for(std::string_view bytes) {
  for (const Signature& signature : kSignatures) {
    if (bytes.size() > signature.offset && bytes.substr(signature.offset).starts_with(signature.bytes))
      return signature.loader;
  }
  const bool is_netpbm = bytes.size() > 2 && bytes[0] == 'P' && '1' <= bytes[1] && bytes[1] <= '6' &&
                         std::isspace(static_cast<uint8_t>(bytes[2])) != 0;
  return is_netpbm ? "ppmload_source" : nullptr;
}

Raster decode_raster(std::string_view bytes, const std::string& name, bool header_only) {
  const char* loader = loader_for(bytes);
  if (loader == nullptr) {
    throw bad_input("{}: not a JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC, AVIF or Netpbm image{}", name,
                    what_it_is_instead(bytes.substr(0, kTellingBytes)));
  }
  static const auto decode = open_decoder();
  Raster raster;
  try {
    decode(loader, bytes, header_only, raster);
  } catch (const std::invalid_argument& problem) {
    throw bad_input("{}: {}", name, problem.what());
  }
  return raster;
}

std::string read_photo(const std::string& path) {
  const InputFile file(path);
  const int64_t bytes = file.size();
  if (bytes > kMaxPhotoBytes)
    throw bad_input("{}: its {} bytes are over the limit of {} MiB", path, bytes, kMaxPhotoBytes >> 20);
  return file.start(bytes);
}

}  // namespace ringlet
