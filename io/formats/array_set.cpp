#include "io/formats/array_set.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/image/image.h"
#include "io/limits.h"

namespace ringlet {

void ImageArray::require_within_limits() const {
  if (std::max(shape.h, shape.w) <= kMaxImageSide && shape.c <= kMaxImageChannels) return;
  throw bad_input("{}: its shape {} is over the limit of {} pixels a side and {} channels", array.name,
                  to_string(array.shape), kMaxImageSide, kMaxImageChannels);
}

void ImageArray::read(int64_t image, std::span<uint8_t> pixels) const {
  const int64_t count = std::ssize(pixels);
  const int64_t first = image * (gap + count) + gap;
  if (array.element.is_byte() && white == UINT8_MAX) {
    array.bytes.read(first, pixels.data(), count);
  } else {
    std::ranges::transform(array.numbers(first, count), pixels.begin(),
                           [&](double value) { return to_byte(value, white); });
  }
  if (planar) interleave(pixels, shape.c);
}

class ArraySplits::Rows final : public Dataset {
 public:
  void add(ImageArray images, const std::vector<int32_t>& labels, const std::string& name) {
    blocks_.push_back({name, size(), std::move(images)});
    labels_.insert(labels_.end(), labels.begin(), labels.end());
  }

  int64_t size() const override { return std::ssize(labels_); }
  int32_t label(int64_t row) const override { return labels_[row]; }

  bool in_memory() const override {
    return std::ranges::all_of(blocks_, [](const Block& block) { return block.images.array.bytes.in_memory(); });
  }

  std::string where(int64_t row) const override {
    const Block& block = block_of(row);
    return fmt::format("{}: row {}", block.name, row - block.first_row);
  }

  void read(int64_t row, std::span<uint8_t> pixels) const override {
    const Block& block = block_of(row);
    block.images.read(row - block.first_row, pixels);
  }

 private:
  struct Block {
    std::string name;
    int64_t first_row;
    ImageArray images;
  };

  const Block& block_of(int64_t row) const {
    return *std::prev(std::ranges::upper_bound(blocks_, row, {}, &Block::first_row));
  }

  std::vector<Block> blocks_;
  std::vector<int32_t> labels_;
};

void ArraySplits::add_unlabelled(ImageArray images) {
  const std::vector<int32_t> labels(images.shape.n, kNoLabel);
  const std::string name = images.array.name;
  add(&Data::unlabelled, std::move(images), labels, name);
}

void ArraySplits::add(Split Data::* split, ImageArray images, const std::vector<int32_t>& labels,
                      const std::string& labels_name) {
  if (std::ssize(labels) != images.shape.n)
    throw bad_input("{} has {} images, but {} has {} labels", images.array.name, images.shape.n, labels_name,
                    labels.size());
  data_.require_shape({images.shape.h, images.shape.w}, images.shape.c, images.array.name);

  Split& to = data_.*split;
  const std::shared_ptr<Rows>& rows = rows_.try_emplace(&to, std::make_shared<Rows>()).first->second;
  rows->add(std::move(images), labels, labels_name);
  to.dataset = rows;
  while (to.size() < rows->size()) to.rows.push_back(to.size());
}

}  // namespace ringlet
