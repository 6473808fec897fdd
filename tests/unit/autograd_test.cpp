// Tensors, the pool, the tape, modules and the ops' checks.
#include "engine/parameters.h"
#include "engine/trace.h"
#include "models/models.h"
#include "tests/unit/support.h"

namespace ringlet {
namespace {

using testing::Each;
using testing::ElementsAre;

struct Autograd : testing::Test {
  Context cx{make_cpu_backend(1)};
  OddNet net;
  Parameters parameters{cx, net, {.seed = 1}};

  Tensor loss(Context& context) {
    context.begin_step({.samples = 2});
    return cross_entropy(context, net(context, random_tensor(context, {2, 6, 6, 2}, 1)), labels_of(context, {1, 6}));
  }
};

TEST_F(Autograd, PaddingIsZeroAndDoesNotShowInDownloads) {
  const Tensor tensor = random_tensor(cx, {3, 10}, 1);
  ASSERT_EQ(tensor.view().pitch, 16);
  EXPECT_THAT(std::vector(tensor.view().row(2) + 10, tensor.view().row(3)), Each(0));
  EXPECT_EQ(tensor.download(), random_values(30, 1));
}

TEST_F(Autograd, StepsAfterTheFirstReserveNoMemory) {
  cx.backward(loss(cx));
  const int64_t reserved = cx.pool().reserved_bytes();
  for (int step = 0; step < 3; ++step) cx.backward(loss(cx));
  EXPECT_EQ(cx.pool().reserved_bytes(), reserved);
}

TEST(Tensor, OutlivesItsContext) {
  const Tensor tensor = random_tensor(Context(make_cpu_backend(1)), {4}, 1);
  EXPECT_EQ(tensor.download(), random_values(4, 1));
}

TEST_F(Autograd, ParametersLieAlignedInReverseOrderOfDeclaration) {
  EXPECT_EQ(net.logits.bias.value.view().data, parameters.weights().data);
  EXPECT_GT(net.conv.weight.value.view().data, net.shared.weight.value.view().data);
  ASSERT_EQ(parameters.placed().size(), 8);
  for (const Parameters::Placed& placed : parameters.placed()) EXPECT_EQ(placed.range.begin * 4 % kAlignment, 0);
  EXPECT_EQ(net.offset.value.gradient, nullptr);
  EXPECT_THAT(net.offset.value.download(), Each(0.25F));
}

TEST_F(Autograd, HooksFireAtEachUseAndOnceAfterTheLastClosure) {
  std::vector<std::string> events;
  for (const Parameter* parameter : {&net.conv.weight, &net.shared.weight, &net.unused.weight}) {
    parameter->value.gradient->on_weights_needed = [&, parameter] { events.push_back("need " + parameter->name); };
    parameter->value.gradient->on_ready = [&, parameter] { events.push_back("ready " + parameter->name); };
  }
  cx.backward(loss(cx));
  EXPECT_THAT(events, ElementsAre("need conv.weight", "need shared.weight", "need shared.weight", "ready shared.weight",
                                  "ready conv.weight"));
}

TEST_F(Autograd, ASecondBackwardAccumulatesAndADiscardedForwardDoesNot) {
  cx.backward(loss(cx));
  std::vector<float> twice = net.conv.bias.value.gradient->value.download();
  for (float& value : twice) value *= 2;
  loss(cx);
  cx.backward(loss(cx));
  EXPECT_THAT(net.conv.bias.value.gradient->value.download(), testing::Pointwise(testing::FloatNear(1e-6), twice));
}

TEST_F(Autograd, InferenceRecordsNothingAndDropsNothing) {
  Context inference = cx.for_inference();
  const Tensor inferred = loss(inference);
  EXPECT_EQ(inferred.gradient, nullptr);
  EXPECT_NE(inferred.download(), loss(cx).download());
  cx.dropout_rate = 0;
  EXPECT_EQ(inferred.download(), loss(cx).download());
}

TEST_F(Autograd, AModuleInEvaluationModeDropsNothingAndStillHasGradients) {
  Context inference = cx.for_inference();
  net.mode = Mode::evaluation;
  const Tensor evaluated = loss(cx);
  EXPECT_EQ(evaluated.download(), loss(inference).download());
  cx.backward(evaluated);
  EXPECT_TRUE(net.conv.weight.value.gradient->written);
  EXPECT_THAT([&] { net(cx, {}); }, fails_with("empty Tensor"));
  EXPECT_TRUE(cx.training());
}

TEST_F(Autograd, ForwardPassesWithoutBackwardDoNotPileUpOnTheTape) {
  const Tensor kept = loss(cx);
  for (int pass = 0; pass < 2; ++pass) loss(cx);
  const int64_t reserved = cx.pool().reserved_bytes();
  for (int pass = 0; pass < 3; ++pass) loss(cx);
  EXPECT_EQ(cx.pool().reserved_bytes(), reserved);
  cx.backward(kept);
  EXPECT_TRUE(net.conv.weight.value.gradient->written);
  EXPECT_EQ(net.conv.weight.value.gradient->uses, 0);
}

TEST(Module, KnowsItsChildrenAndLeavesFrozenOnesOffTheTape) {
  struct Net : OddNet {
    Linear plain{this, "plain", {.in = {2}, .out = 2, .bias = false}};
  } net;
  EXPECT_THAT(net.children(), ElementsAre(&net.conv, &net.unused, &net.shared, &net.logits, &net.plain));
  EXPECT_THAT(net.plain.parameters(), ElementsAre(&net.plain.weight));

  net.conv.freeze();
  Context cx(make_reference_backend());
  const Parameters parameters(cx, net, {});
  EXPECT_EQ(net.conv(cx, cx.zeros({1, 6, 6, 2})).gradient, nullptr);
  EXPECT_THAT([&] { net.logits.freeze(); }, fails_with("freeze \"logits.weight\" before"));
}

TEST_F(Autograd, TheTraceHasAFusedOpsPartsAndLinksEachToItsInputs) {
  const auto [input, ops, output] = trace_of(cx, net, {6, 6, 2, 7});
  ASSERT_EQ(ops.size(), 10);
  EXPECT_EQ(ops[0].inputs[0].name, input.name);
  EXPECT_EQ(ops[0].inputs[1].name, "conv.weight");
  EXPECT_EQ(std::get<traced::Conv2d>(ops[0].primitive).window.pad, Extent(1));
  EXPECT_TRUE(std::holds_alternative<traced::Relu>(ops[1].primitive));
  EXPECT_EQ(std::get<traced::MaxPool>(ops[2].primitive).window.stride, Extent(2));
  EXPECT_THAT(ops[2].inputs, ElementsAre(testing::FieldsAre(ops[1].output.name, Shape{1, 6, 6, 5})));
  EXPECT_EQ(ops[2].output.shape, (Shape{1, 3, 3, 5}));
  EXPECT_EQ(ops[7].op, "add");
  EXPECT_EQ(ops[7].inputs[0].name, ops[3].output.name);
  EXPECT_EQ(ops[7].inputs[1].name, ops[6].output.name);
  EXPECT_EQ(output.name, ops.back().output.name);
}

TEST_F(Autograd, ErrorsNameTheOpAndTheShapes) {
  const Tensor images = cx.zeros({4, 6, 6, 3});
  const Tensor rows = cx.zeros({4, 7});
  EXPECT_THAT([&] { net(cx, images); },
              fails_with("conv2d: input [4, 6, 6, 3] has 3 channels, but weight \"conv.weight\" expects 2"));
  EXPECT_THAT([&] { net(cx, rows); }, fails_with("conv2d: the input must be [N, H, W, C], not [4, 7]"));
  EXPECT_THAT([&] { net.logits(cx, images); }, fails_with("expects [3, 3, 5]"));
  EXPECT_THAT([&] { max_pool(cx, images, {7}); }, fails_with("max_pool: a 7x7 window does not fit"));
  EXPECT_THAT([&] { avg_pool(cx, images, {2, 2, 2}); }, fails_with("more than half"));
  EXPECT_THAT([&] { add(cx, images, rows); }, fails_with("[4, 6, 6, 3] and [4, 7] differ"));
  EXPECT_THAT([&] { dropout(cx, rows, 1); }, fails_with("below 1, not 1"));
  EXPECT_THAT([&] { cross_entropy(cx, rows, labels_of(cx, {1})); }, fails_with("need labels [4, 1]"));
  EXPECT_THAT([&] { cross_entropy(cx, rows, labels_of(cx, {1, 2, 3, 4})); }, fails_with("begin_step"));
  EXPECT_THAT([&] { cx.backward(rows); }, fails_with("not on this context's tape"));
  EXPECT_THAT([&] { OddNet()(cx, cx.zeros({1, 6, 6, 2})); }, fails_with("the network its Weights"));
  EXPECT_THAT([&] { cross_entropy(cx, rows, labels_of(cx, {1, 2, 7, 4})); },
              fails_with("label 7, but the logits have 7"));
  EXPECT_THAT([&] { labels_of(cx, {1}).download(); }, fails_with("holds i32, not f32"));
}

TEST(Context, RefusesASecondLossOfAForwardPassThatHasBeenUsed) {
  Context cx(make_reference_backend());
  Tensor logits = cx.zeros({1, 3});
  require_gradient(logits);
  cx.begin_step({.samples = 1});
  const Tensor first = cross_entropy(cx, logits, labels_of(cx, {1}));
  const Tensor second = cross_entropy(cx, logits, labels_of(cx, {2}));
  cx.backward(first);
  EXPECT_THAT([&] { cx.backward(second); }, fails_with("add them first"));
}

TEST(Parameter, CanStartFromGivenValuesAndHasPyTorchsShapeInFiles) {
  struct Net : OddNet {
    Parameter mask{this, "mask", {.shape = {1, 1, 2, 3}, .values = {1, 2, 3, 4, 5, 6}}};
  } net;
  Context cx(make_reference_backend());
  const Parameters parameters(cx, net, {});
  EXPECT_THAT(net.mask.value.download(), testing::ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(net.mask.spec.file_shape, (Shape{1, 3, 1, 2}));
  EXPECT_THAT([&] { Parameter(&net, "odd", {.shape = {3}, .values = {1}}); }, fails_with("needs 3 values, not 1"));
}

int64_t count_parameters(const Model& model, const Problem& problem) {
  const std::unique_ptr<Module> network = model.build(problem);
  int64_t count = 0;
  for (const Parameter* parameter : network->parameters())
    count += parameter->spec.statistic ? 0 : element_count(parameter->spec.shape);
  return count;
}

TEST(Models, HaveThePublishedNumbersOfParameters) {
  EXPECT_EQ(count_parameters(softmax_model(), {28, 28, 1, 10}), 7'850);
  EXPECT_EQ(count_parameters(cnn_model(), {28, 28, 1, 10}), 3'274'634);
  EXPECT_EQ(count_parameters(alexnet_model(), {224, 224, 3, 1000}), 61'100'840);
  EXPECT_EQ(count_parameters(flowers_model(), {224, 224, 3, 5}), 334'833);
  EXPECT_EQ(count_parameters(resnet18_model(), {224, 224, 3, 1000}), 11'689'512);
  EXPECT_EQ(count_parameters(resnet34_model(), {224, 224, 3, 1000}), 21'797'672);
  EXPECT_EQ(count_parameters(resnet50_model(), {224, 224, 3, 1000}), 25'557'032);
}

struct NormedNet : Module {
  ConvNorm plain{this, "conv1", "bn1", {.in = 2, .out = 5, .kernel = 3, .pad = 1, .act = Act::relu}};
  ConvNorm summed{this, "conv2", "bn2", {.in = 5, .out = 5, .kernel = 1, .act = Act::relu}};
  ConvNorm pooled{this, "conv3", "bn3", {.in = 5, .out = 3, .kernel = 1, .pool = {2}}};

  Tensor forward(Context& cx, Tensor x) override {
    x = plain(cx, x);
    return pooled(cx, summed(cx, x, x));
  }
};

TEST(BatchNorm, FoldsIntoItsConvolutionAndGivesTheSameOutputs) {
  NormedNet net;
  for (Parameter* parameter : net.parameters()) parameter->spec.spread = parameter->name.ends_with("var") ? 0.5F : 2;
  Context cx = Context(make_cpu_backend(1)).for_inference();
  const Parameters parameters(cx, net, {});
  const Tensor x = random_tensor(cx, {2, 6, 6, 2}, 1);
  const std::vector<float> before = net(cx, x).download();
  net.fold();
  EXPECT_THAT(net(cx, x).download(), testing::Pointwise(testing::FloatNear(1e-4F * std::ranges::max(before)), before));
  EXPECT_EQ(std::ranges::count(trace_of(cx, net, {6, 6, 2}).ops, "batch_norm", &TracedOp::op), 2);
}

TEST(BatchNorm, LearnsNothingWhenFrozenOrInEvaluationModeAndBackwardStopsBelow) {
  NormedNet net;
  net.plain.freeze();
  net.summed.mode = Mode::evaluation;
  Context cx(make_cpu_backend(1));
  const Parameters parameters(cx, net, {});
  cx.begin_step({.samples = 2});
  const Tensor x = random_tensor(cx, {2, 6, 6, 2}, 1);
  EXPECT_TRUE(net(cx, x).gradient);
  EXPECT_FALSE(net.plain(cx, x).gradient);
  EXPECT_THAT(net.plain.norm.running_mean.value.download(), Each(0));
  EXPECT_THAT(net.summed.norm.running_mean.value.download(), Each(0));
  EXPECT_THAT(net.pooled.norm.running_mean.value.download(), Each(testing::Ne(0)));
}

}  // namespace
}  // namespace ringlet
