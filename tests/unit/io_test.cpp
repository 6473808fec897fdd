// Model files, and damage to them and to IDX files. tests/programs has the messages that users get.
#include <sstream>

#include "dist/ring.h"
#include "io/formats/idx.h"
#include "io/model/file.h"
#include "io/model/safetensors.h"
#include "tests/unit/folder.h"
#include "tests/unit/thread_group.h"
#include "train/run/checkpoint/file.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

struct Files : InFolder {
  const fs::path path = folder / "file";
  Context cx{make_cpu_backend(1)};
  OddNet net;
  Parameters parameters{cx, net, {.seed = 1}};

  void save(const ModelDescription& description = {}) {
    run_thread_group(1, [&](const std::shared_ptr<Group>& group) {
      Ring ring(group, cx.pool());
      save_model(path, to_metadata(description), net, ShardedOptimizer(cx, parameters, ring, {}), *group);
    });
  }

  void write(const std::string& bytes) const { InFolder::write(path.filename(), bytes); }
  std::string read() const { return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str(); }

  // Every cut of the file must be refused. A changed byte may go unnoticed, but may only ever be blamed on the input.
  void check_damage(const std::string& whole, size_t header_bytes, const std::function<void()>& load) const {
    for (size_t size = 0; size < whole.size(); size += size < header_bytes ? 1 : 97) {
      write(whole.substr(0, size));
      EXPECT_THAT(load, fails_with(path.string())) << "cut to " << size;
    }
    std::mt19937 generator(1);
    for (int trial = 0; trial < 300; ++trial) {
      std::string damaged = whole;
      damaged[generator() % header_bytes] = static_cast<char>(generator());
      write(damaged);
      try {
        load();
      } catch (const Error& error) {
        EXPECT_EQ(error.cause(), Error::Cause::bad_input) << error.what();
      }
    }
  }
};

TEST_F(Files, ASavedModelLoadsBitForBitUntrainedStateIncluded) {
  net.offset.value.upload(random_values(5, 1));
  save({.model = "odd", .problem = {6, 6, 2, 7}});
  OddNet loaded;
  const Parameters memory(cx, loaded, {.seed = 2});
  load_weights(path, loaded);
  for (size_t i = 0; i < net.parameters().size(); ++i) {
    EXPECT_EQ(loaded.parameters()[i]->value.download(), net.parameters()[i]->value.download());
  }
  EXPECT_EQ(SafetensorsReader(path).metadata().at("ringlet_format_version"), "1");
}

TEST_F(Files, WeightsAreSavedChannelsFirstWithoutPadding) {
  save();
  SafetensorsReader file(path);
  ASSERT_EQ(file.tensors().at("logits.weight").shape, (Shape{7, 45}));
  const int output = 2;
  const int pixel = 7;
  const int channel = 4;
  EXPECT_EQ(file.read("logits.weight", (output * 5 + channel) * 9 + pixel, 1)[0],
            net.logits.weight.value.download()[(output * 9 + pixel) * 5 + channel]);
}

TEST_F(Files, WeightsThatAreNotFiniteAreNotSaved) {
  net.logits.bias.value.upload(std::vector<float>(7, NAN));
  EXPECT_THAT([&] { save(); }, fails_with("\"logits.bias\" is not finite"));
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Files, AModelOfALaterFormatIsRefused) {
  SafetensorsWriter(path, {}, {{"ringlet_format_version", "3"}}).commit();
  EXPECT_THAT([&] { load_weights(path, net); }, fails_with("format version 3"));
}

TEST_F(Files, HalfPrecisionTensorsAreConverted) {
  const std::string header =
      R"({"h":{"dtype":"F16","shape":[3],"data_offsets":[0,6]},"b":{"dtype":"BF16","shape":[1],"data_offsets":[6,8]}})";
  write(static_cast<char>(header.size()) + std::string(7, '\0') + header + "\x00\x3E\x01\x80\xFF\x7B\x20\xC0"s);
  SafetensorsReader file(path);
  EXPECT_THAT(file.read("h", 0, 3), testing::ElementsAre(1.5F, -0x1p-24F, 65504.0F));
  EXPECT_THAT(file.read("b", 0, 1), testing::ElementsAre(-2.5F));
}

TEST_F(Files, DamagedModelsAreRefused) {
  save();
  const std::string whole = read();
  check_damage(whole, whole.find("]}}") + 3, [&] { load_weights(path, net); });
}

TEST_F(Files, DamagedIdxFilesAreRefused) {
  const std::string images = "\0\0\x08\x03\0\0\0\x02\0\0\0\x03\0\0\0\x04"s + std::string(24, 'x');
  write(images);
  EXPECT_EQ(shape_of(read_idx_images(path).shape), (Shape{2, 3, 4, 1}));
  check_damage(images, 16, [&] { read_idx_images(path); });

  const std::string labels = "\0\0\x0B\x01\0\0\0\x02\x01\x02\xFF\xFE"s;
  write(labels);
  EXPECT_THAT(read_idx_labels(path), testing::ElementsAre(258, -2));
  check_damage(labels, 8, [&] { read_idx_labels(path); });
}

}  // namespace
}  // namespace ringlet
