#include "io/data/image_set.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/limits.h"

namespace ringlet {
namespace {

constexpr int64_t kSideOfMixedImages = 64;

// What the images of a set have in common.
struct Survey {
  Extent size;
  bool sizes_differ = false;
  int64_t channels = 0;                        // The most that any has.
  Raster::Depth depth = Raster::Depth::bytes;  // Of those that are not bytes.
  bool depths_differ = false;
  PixelRange range;

  // Only an image that is deeper than bytes needs more than its header read.
  void add(const ImageSet& set, int64_t row, bool range_matters) {
    const Raster header = set.raster(row, true);
    const Image& image = header.image;
    if (header.depth != Raster::Depth::bytes) {
      if (range_matters) set.raster(row, false).add_to(range);
      depths_differ = depths_differ || (depth != Raster::Depth::bytes && depth != header.depth);
      depth = header.depth;
    }
    if (channels == 0) size = image.size;
    sizes_differ = sizes_differ || image.size != size;
    channels = std::max(channels, image.channels - (set.encoded() && has_alpha(image.channels) ? 1 : 0));
  }
};

// Stops once no further image could change the outcome, which among photos is soon.
Survey survey(const ImageSet& set, bool size_matters, const DataOptions& options) {
  Survey seen;
  const bool range_matters = !options.pixel_rules().pixel_max;
  const int64_t count = set.known_to_be_alike() ? std::min<int64_t>(set.size(), 1) : set.size();
  for (int64_t row = 0; row < count; ++row) {
    try {
      seen.add(set, row, range_matters);
    } catch (const Error& error) {
      const bool none_is_sound = row + 1 == count && seen.channels == 0;
      if (!options.skip_bad_images || none_is_sound || error.cause() != Error::Cause::bad_input) throw;
    }
    const bool channels_settled = options.model != nullptr || (set.encoded() && seen.channels == 3);
    const bool white_settled = (seen.depth == Raster::Depth::bytes) == range_matters;
    if (channels_settled && white_settled && (seen.sizes_differ || !size_matters)) break;
  }
  return seen;
}

// One value of white serves the whole set, so that a dark image stays dark.
PixelRules rules_for(const Survey& seen, const DataOptions& options, Data& data) {
  if (seen.depth == Raster::Depth::bytes && options.model == nullptr) data.pixels.pixel_max.reset();
  if (seen.depth == Raster::Depth::bytes || data.pixels.pixel_max) return data.pixels;
  if (seen.depths_differ)
    throw bad_input("{}: mixes 16-bit images with floating-point ones; save them all alike", data.location);
  const double white = seen.range.white(data.pixels, data.location);
  data.pixels.fills_16_bits = seen.range.sixteen_bits;
  return {data.pixels.background, white};
}

}  // namespace

void ImageSet::read(int64_t row, std::span<uint8_t> sample) const {
  Image image = to_image(raster(row, false), where(row), rules_, channels_);
  std::ranges::copy(fit_image(std::move(image), size_, channels_).pixels, sample.begin());
}

std::optional<std::string> ImageSet::original(int64_t row) const {
  try {
    return stored_bytes(row);
  } catch (const Error&) {
    return "";  // It is for training to refuse or to skip this row.
  }
}

void choose_shape(Data& data, const std::vector<std::shared_ptr<ImageSet>>& sets, const DataOptions& options) {
  const Problem* trained = options.model != nullptr ? &options.model->problem : nullptr;
  Extent size = trained != nullptr ? Extent(trained->height, trained->width) : Extent(options.image_side);
  data.channels = trained != nullptr ? trained->channels : 0;
  data.pixels = options.pixel_rules();

  // Raw pixels keep their size and are resized on the device, so a model trained on them gets its images that way too.
  const Extent source = trained != nullptr ? options.model->source_size : size;
  const bool any_size_will_do = size.area() == 0 || !sets.front()->encoded();
  const Survey seen = survey(*sets.front(), any_size_will_do || source != size, options);
  if (trained == nullptr) data.channels = seen.channels;
  const bool usable = any_size_will_do ? std::max(seen.size.h, seen.size.w) <= kMaxImageSide : seen.size == source;
  if (usable && !seen.sizes_differ) size = seen.size;
  if (size.area() == 0) {
    size = kSideOfMixedImages;
    data.notes.push_back(
        fmt::format("the images differ in size, so all are resized to {0}x{0}; --image-size picks another", size.h));
  }

  data.height = size.h;
  data.width = size.w;
  const PixelRules rules = rules_for(seen, options, data);
  for (const std::shared_ptr<ImageSet>& set : sets) set->fit_to(size, data.channels, rules);
}

}  // namespace ringlet
