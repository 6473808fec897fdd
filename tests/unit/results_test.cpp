// TensorBoard and ONNX files. tests/programs has them read by TensorBoard and ONNX Runtime.
#include "engine/parameters.h"
#include "io/events/event_file.h"
#include "io/model/onnx/export.h"
#include "tests/unit/folder.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::FieldsAre;

TEST(Histogram, HasAnEmptyBucketForEachGapAndLeavesOutWhatIsNotFinite) {
  Histogram histogram;
  histogram.add(std::vector<float>{3, NAN, -1000});
  histogram.add(std::vector<float>{3.01F, -INFINITY});
  EXPECT_THAT(histogram.totals(), FieldsAre(3, -1000, 3.01F, testing::DoubleNear(-993.99, 1e-4), testing::Gt(1e6)));
  EXPECT_THAT(histogram.buckets(),
              ElementsAre(FieldsAre(-992, 1), FieldsAre(std::nextafter(3.0F, 0.0F), 0), FieldsAre(3.01F, 2)));
}

TEST(Histogram, PutsEqualValuesInOneBucket) {
  Histogram histogram;
  EXPECT_THAT(histogram.buckets(), ElementsAre());
  histogram.add(std::vector<float>(5));
  EXPECT_THAT(histogram.buckets(), ElementsAre(FieldsAre(0, 5)));
}

using Results = InFolder;

TEST_F(Results, ANewEventFileSortsAfterTheOthersWhateverTheClockSays) {
  write("events.out.tfevents.9000000000.ringlet", "");
  const EventFile second(folder, 1);
  const EventFile third(folder, 1);
  EXPECT_TRUE(fs::exists(folder / "events.out.tfevents.9000000001.ringlet"));
  EXPECT_TRUE(fs::exists(folder / "events.out.tfevents.9000000002.ringlet"));
}

// A dense layer, and then whatever a test likes.
struct Ending : Module {
  Linear fc{this, "fc", {.in = {2, 2, 1}, .out = 3}};
  std::function<Tensor(Context&, const Tensor&)> last;

  Tensor forward(Context& cx, Tensor x) override { return last(cx, fc(cx, x)); }
};

void expect_refusal(const fs::path& folder, Ending& network, const std::string& words) {
  Context cx(make_reference_backend());
  const Parameters parameters(cx, network, {});
  const ModelDescription description{.problem = {.height = 2, .width = 2, .channels = 1, .classes = 3}};
  EXPECT_THAT([&] { export_onnx(folder / "model.onnx", cx, network, description); }, fails_with(words));
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Results, OnnxRefusesAnOpWithNoRuleByNameAndLeavesNoFile) {
  Ending network;
  network.last = [](Context& cx, const Tensor& x) { return Op(cx, "swish", {x}).finish(cx.zeros(x.shape())); };
  expect_refusal(folder, network, "the op \"swish\" has no ONNX rule");
}

TEST_F(Results, OnnxDoesNotTakeAnOwnOpForOursOfTheSameName) {
  Ending network;
  network.last = [](Context& cx, const Tensor& x) { return Op(cx, "relu", {x}).finish(cx.zeros(x.shape())); };
  expect_refusal(folder, network, "the op \"relu\" has no ONNX rule");
}

TEST_F(Results, OnnxRefusesATensorThatNoOpMade) {
  Ending network;
  network.last = [](Context& cx, const Tensor& x) { return add(cx, x, cx.zeros(x.shape())); };
  expect_refusal(folder, network, "add takes a tensor [1, 3] that is not the input");
}

TEST_F(Results, OnnxRefusesAParameterWithTheOutputsName) {
  Ending network;
  const Parameter bias(&network, "logits", {.shape = {3}});
  network.last = [&](Context& cx, const Tensor& x) { return add_bias(cx, x, bias.value); };
  expect_refusal(folder, network, "a parameter is named \"logits\"");
}

}  // namespace
}  // namespace ringlet
