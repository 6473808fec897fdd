// Reading images from TFRecord, IDX and image files, and fitting them to a network.
#include "io/data/byte_store.h"
#include "io/formats/load.h"
#include "io/formats/tfrecord.h"
#include "io/image/image.h"
#include "kernels/resize.h"
#include "tests/unit/folder.h"
#include "tests/unit/rapid.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string field(int number, const std::string& content) {  // Of fewer than 128 bytes.
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(content.size())} + content;
}

// A record of one grey pixel. Its number is not packed, which TensorFlow reads too.
std::string pixel_record(char number, const std::string& name) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return field(1, field(1, key) + field(2, value));
  };
  return as_record(field(1, entry("image_raw", field(1, field(1, "\x07"))) +
                                entry("class", field(3, "\x08"s + number)) +
                                (name.empty() ? "" : entry("label", field(1, field(1, name))))));
}

std::string idx_header(const std::vector<int>& shape) {
  std::string header = "\0\0\x08"s + static_cast<char>(shape.size());
  for (const int size : shape) header += bytes_of(__builtin_bswap32(size));
  return header;
}

std::vector<uint8_t> sample_of(const Data& data, const Split& split, int64_t row) {
  std::vector<uint8_t> sample(data.sample_bytes());
  split.dataset->read(row, sample);
  return sample;
}

struct DataFiles : InFolder {
  std::vector<std::string> records_in(const std::string& bytes) const {
    std::vector<std::string> payloads;
    for (RecordReader reader(write("records", bytes)); reader.next();) payloads.push_back(reader.payload());
    return payloads;
  }

  std::vector<int32_t> classes_for(const std::vector<std::string>& known, const std::string& records) const {
    const ModelDescription model{.problem = {1, 1, 1, std::ssize(known)}, .class_names = known};
    const Data data = load_data(write("set.tfrec", records), {.purpose = Purpose::evaluation, .model = &model});
    std::vector<int32_t> classes;
    classes.reserve(data.train.size());
    for (const int64_t row : data.train.rows) classes.push_back(data.train.dataset->label(row));
    return classes;
  }
};

TEST_F(DataFiles, RecordsAreReadAndWrittenAsTensorFlowWritesThem) {
  const std::string payload = "\x0a\x10\x0a\x0e\x0a\x05label\x12\x05\x1a\x03\x0a\x01\x07";
  const std::string record = "\x12\0\0\0\0\0\0\0\x24\x1f\x64\x25"s + payload + "\x36\x8c\x84\xb9";
  EXPECT_THAT(records_in(record), ElementsAre(payload));
  EXPECT_EQ(as_record(payload), record);
}

TEST_F(DataFiles, AnyRecordsComeBackAndAnyCutOrFlippedBitIsNoticed) {
  check_property([&] {
    const auto payloads = *rc::gen::nonEmpty<std::vector<std::string>>();
    std::string file;
    for (const std::string& payload : payloads) file += as_record(payload);
    RC_ASSERT(records_in(file) == payloads);

    const int cut = 1 + any_below(as_record(payloads.back()).size() - 1);
    RC_ASSERT_THROWS_AS(records_in(file.substr(0, file.size() - cut)), Error);
    const int bit = any_below(file.size() * 8);
    file[bit / 8] = static_cast<char>(file[bit / 8] ^ (1 << bit % 8));
    RC_ASSERT_THROWS_AS(records_in(file), Error);
  });
}

TEST_F(DataFiles, AnyIdxImagesComeBackAndAnyOtherLengthIsRefused) {
  check_property([&] {
    const std::vector shape{1 + any_below(4), 1 + any_below(5), 1 + any_below(5), 1 + any_below(4)};
    const int each = shape[1] * shape[2] * shape[3];
    const auto pixels = *rc::gen::container<std::vector<uint8_t>>(shape[0] * each, rc::gen::arbitrary<uint8_t>());
    const std::string file = idx_header(shape) + std::string(pixels.begin(), pixels.end());
    const auto load = [&](const std::string& bytes) {
      return load_data(write("test-images", bytes), {.purpose = Purpose::prediction});
    };

    const Data data = load(file);
    RC_ASSERT(sample_of(data, data.unlabelled, shape[0] - 1) == std::vector(pixels.end() - each, pixels.end()));
    RC_ASSERT_THROWS_AS(load(file.substr(0, any_below(file.size()))), Error);
    RC_ASSERT_THROWS_AS(load(file + 'x'), Error);
  });
}

TEST_F(DataFiles, ALargeIdxFileIsReadInPlace) {
  constexpr int kCount = kMaxBytesInMemory / 1024 + 1;
  const std::string path = write("scans", idx_header({kCount, 32, 32}));
  fs::resize_file(path, fs::file_size(path) + kCount * 1024 - 1);
  EXPECT_THROW(load_data(path, {.purpose = Purpose::prediction}), Error);
  std::ofstream(path, std::ios::app) << 'x';
  const Data data = load_data(path, {.purpose = Purpose::prediction});
  EXPECT_FALSE(data.unlabelled.dataset->in_memory());
  EXPECT_EQ(sample_of(data, data.unlabelled, kCount - 1).back(), 'x');
}

TEST_F(DataFiles, ClassesMeetAModelsByNameWhereBothHaveNamesAndElseByNumber) {
  const std::string named = pixel_record(0, "dog") + pixel_record(1, "cat");
  const std::string numbered = pixel_record(2, "") + pixel_record(1, "");
  EXPECT_THAT(classes_for({"ant", "cat", "dog"}, named), ElementsAre(2, 1));
  EXPECT_THAT(classes_for({"0", "1"}, named), ElementsAre(0, 1));
  EXPECT_THAT(classes_for({"ant", "cat", "dog"}, numbered), ElementsAre(2, 1));
  EXPECT_THAT(classes_for({"1", "2"}, numbered), ElementsAre(1, 0));
  EXPECT_THAT([&] { classes_for({"ant", "dog"}, named); }, fails_with("record 1: unknown class \"cat\""));
  EXPECT_THROW(classes_for({"ant", "dog"}, numbered), Error);
}

TEST_F(DataFiles, RawPixelsGetAModelsChannelsAndKeepTheirSize) {
  const ModelDescription model{.problem = {8, 8, 3, 2}, .class_names = {"0", "1"}};
  for (const fs::path& path : {write("one.tfrec", pixel_record(0, "")), write("one", idx_header({1, 1, 1}) + '\7')}) {
    const Data data = load_data(path, {.purpose = Purpose::prediction, .model = &model});
    EXPECT_THAT(sample_of(data, data.unlabelled, 0), ElementsAre(7, 7, 7)) << path;
  }
}

TEST(ByteStore, KeepsWhatItHeldWhenItMovesToAFile) {
  ByteStore store(4);
  store.append("abc");
  EXPECT_TRUE(store.in_memory());
  store.append("def");
  EXPECT_FALSE(store.in_memory());
  std::string middle(4, ' ');
  store.read(1, middle.data(), 4);
  EXPECT_EQ(middle, "bcde");
  store.map();
  store.read(2, middle.data(), 4);
  EXPECT_EQ(middle, "cdef");
  EXPECT_TRUE(store.in_memory());
}

TEST(FitImage, GivesTheNearestByteToTheResizeFormula) {
  check_property([] {
    const auto any_size = [] { return Extent{1 + any_below(9), 1 + any_below(9)}; };
    Image image{any_size(), 1 + any_below(4)};
    image.pixels =
        *rc::gen::container<std::vector<uint8_t>>(image.size.area() * image.channels, rc::gen::arbitrary<uint8_t>());
    const Extent size = any_size();
    const Image fitted = fit_image(image, size, image.channels);

    for (int64_t i = 0; i < std::ssize(fitted.pixels); ++i) {
      const ResizeTaps rows(i / image.channels / size.w, image.size.h, size.h);
      const ResizeTaps cols(i / image.channels % size.w, image.size.w, size.w);
      double sum = 0;
      for (int64_t y = rows.span().begin; y < rows.span().end; ++y) {
        for (int64_t x = cols.span().begin; x < cols.span().end; ++x)
          sum += rows.weight(y) * cols.weight(x) *
                 image.pixels[(y * image.size.w + x) * image.channels + i % image.channels];
      }
      RC_ASSERT(std::abs(sum / rows.total_weight() / cols.total_weight() - fitted.pixels[i]) <= 0.501);
    }
  });
}

TEST(FitImage, MixesColourDownByLuma) {
  EXPECT_THAT(fit_image({{1, 3}, 3, {255, 0, 0, 0, 255, 0, 0, 0, 255}}, {1, 3}, 1).pixels, ElementsAre(76, 150, 29));
}

TEST(DecodeImage, RefusesWhatIsNoRasterAndAHugeBitmapByItsHeader) {
  EXPECT_THAT([] { decode_image("<svg width='1' height='1'/>", "a.svg"); }, fails_with("a.svg: not a JPEG"));
  const std::string bitmap = "BM" + std::string(12, '\0') + bytes_of(40) + bytes_of(9000) + bytes_of(-9000);
  EXPECT_THAT([&] { decode_image(bitmap, "a.bmp"); }, fails_with("limit"));
}

struct OddImage {
  std::string name;
  std::array<double, 3> means;
  double difference;  // From reference.png.
};

TEST(DecodeImage, OddSampleFilesGiveThePictureThatPillowSeesAndCutOnesAnError) {
  const fs::path folder = fs::path(__FILE__).parent_path() / "../../../shared/data/odd-images";
  if (!fs::exists(folder)) GTEST_SKIP() << "the sample data in ../shared/data is not there";
  const auto bytes_in = [&](const std::string& name) {
    const InputFile file(folder / name);
    return file.start(file.size());
  };
  const Image reference = decode_image(bytes_in("reference.png"), "reference.png");
  constexpr double kTolerance = 1.5;
  const std::array colour{177.2, 177.0, 164.4};
  const std::array jpeg{177.2, 177.0, 164.6};
  const std::array grey{175.6, 175.6, 175.6};
  const std::vector<OddImage> files{{"reference.png", colour, 0},
                                    {"grey.jpg", grey, 17.5},
                                    {"cmyk.jpg", colour, 1.6},
                                    {"progressive.jpg", jpeg, 4.2},
                                    {"exif-rotated.jpg", jpeg, 4.2},
                                    {"rgba.png", colour, 0},
                                    {"palette.png", {177.3, 177.0, 164.4}, 2.4},
                                    {"grey-16bit.png", grey, 17.2},
                                    {"really-a-png.jpg", colour, 0},
                                    {"IMG_0001.JPG", jpeg, 4.2},
                                    {"bitmap.bmp", colour, 0},
                                    {"lossy.webp", {177.3, 177.2, 164.4}, 4.4},
                                    {"my flower (é) copy.jpeg", jpeg, 4.2}};

  for (const OddImage& file : files) {
    SCOPED_TRACE(file.name);
    const std::string bytes = bytes_in(file.name);
    const Image decoded = decode_image(bytes, file.name, {.background = Background::none});
    ASSERT_EQ(std::pair(decoded.size.h, decoded.size.w), std::pair(107L, 161L));
    const std::vector<uint8_t> pixels = fit_image(decoded, decoded.size, 3).pixels;
    const auto count = static_cast<double>(pixels.size());
    std::array<double, 3> means{};
    double difference = 0;
    for (size_t i = 0; i < pixels.size(); ++i) {
      means[i % 3] += 3 * pixels[i] / count;
      difference += std::abs(pixels[i] - reference.pixels[i]) / count;
    }
    EXPECT_THAT(means, testing::Pointwise(testing::DoubleNear(kTolerance), file.means));
    EXPECT_NEAR(difference, file.difference, kTolerance);
    EXPECT_THROW(decode_image(bytes.substr(0, bytes.size() * 9 / 10), file.name), Error);
  }
}

}  // namespace
}  // namespace ringlet
