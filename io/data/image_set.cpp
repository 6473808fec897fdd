#include "io/data/image_set.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/limits.h"

namespace ringlet {
namespace {

constexpr int64_t kSurveyed = 64;
constexpr int64_t kSideOfMixedImages = 64;

// What some images have in common.
struct Survey {
  Extent size;
  bool sizes_differ = false;
  int64_t channels = 0;  // The most that any has.

  void add(const Image& image) {
    if (channels == 0) size = image.size;
    sizes_differ = sizes_differ || image.size != size;
    channels = std::max(channels, image.channels);
  }
};

// Rows are spread over the whole set, because it may be sorted by class or by source.
Survey survey(const ImageSet& set, bool size_matters, bool skip_bad_images) {
  Survey seen;
  const int64_t count = std::min(kSurveyed, set.size());
  for (int64_t i = 0; i < count; ++i) {
    try {
      seen.add(set.image(i * set.size() / count));
    } catch (const Error& error) {
      const bool none_is_sound = i + 1 == count && seen.channels == 0;
      if (!skip_bad_images || none_is_sound || error.cause() != Error::Cause::bad_input) throw;
    }
    if (seen.channels >= 3 && (seen.sizes_differ || !size_matters)) break;
  }
  return seen;
}

}  // namespace

void ImageSet::read(int64_t row, std::span<uint8_t> sample) const {
  std::ranges::copy(fit_image(image(row), size_, channels_).pixels, sample.begin());
}

void choose_shape(Data& data, const std::vector<std::shared_ptr<ImageSet>>& sets, const DataOptions& options) {
  const Problem* trained = options.model != nullptr ? &options.model->problem : nullptr;
  Extent size = trained != nullptr ? Extent(trained->height, trained->width) : Extent(options.image_side);
  data.channels = trained != nullptr ? trained->channels : 0;

  // Raw pixels keep their size and are resized on the device, so a model trained on them gets its images that way too.
  const Extent source = trained != nullptr ? options.model->source_size : size;
  const bool any_size_will_do = size.area() == 0 || !sets.front()->encoded();
  const bool size_matters = any_size_will_do || source != size;
  if (size_matters || trained == nullptr) {
    const Survey seen = survey(*sets.front(), size_matters, options.skip_bad_images);
    if (trained == nullptr) data.channels = seen.channels;
    const bool usable = any_size_will_do ? std::max(seen.size.h, seen.size.w) <= kMaxImageSide : seen.size == source;
    if (usable && !seen.sizes_differ) size = seen.size;
  }
  if (size.area() == 0) {
    size = kSideOfMixedImages;
    data.notes.push_back(
        fmt::format("the images differ in size, so all are resized to {0}x{0}; --image-size picks another", size.h));
  }

  data.height = size.h;
  data.width = size.w;
  for (const std::shared_ptr<ImageSet>& set : sets) set->fit_to(size, data.channels);
}

}  // namespace ringlet
