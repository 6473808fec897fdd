// The parts of an installation that lie beside the programs, and that only some runs open.
#include <fmt/format.h>

#include "app/doctor/checks.h"
#include "app/program.h"
#include "io/formats/load.h"
#include "io/png.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

Finding try_mnist() {
  try {
    const Data data = load_data(mnist_folder());
    return {Level::ok, fmt::format("MNIST, {} + {} images, in {}", with_commas(data.train.size()),
                                   with_commas(data.test.size()), data.location)};
  } catch (const Error& error) {
    return {Level::problem, fmt::format("the bundled MNIST cannot be read: {}", error.what()),
            "install Ringlet again, or move its whole prefix and not just the programs; or train with --data"};
  }
}

// A build may leave the decoder out, and then needs it for nothing but image files.
Finding try_image_decoder() {
  const Image sample{.size = {1, 2}, .channels = 3, .pixels = {0, 50, 100, 150, 200, 250}};
  try {
    if (decode_image(encode_png(sample), "a sample PNG").pixels == sample.pixels)
      return {Level::ok, "image files can be decoded"};
    return {Level::problem, "a sample PNG was decoded to the wrong pixels", "install libvips again"};
  } catch (const Error& error) {
    return {Level::note, fmt::format("image files cannot be read, only IDX, CSV and raw pixels: {}", error.what()),
            "install libvips (apt-get install libvips-dev), then build and install Ringlet again"};
  }
}

}  // namespace

void check_files(const Tell& tell) {
  tell(try_mnist());
  tell(try_image_decoder());
}

}  // namespace ringlet
