// A user's loop that uses what examples/by_hand.cpp does not, for test_examples.py.
// Usage: own_loop DATA STEPS FILE. Trains the softmax model, saves it, and scores a copy that is loaded from the file.
#include <ringlet/ringlet.h>

namespace ringlet {
namespace {

constexpr int64_t kBatchSize = 16;

void train_and_save(Job& job, const std::string& data, int64_t steps, const std::string& file) {
  Context& cx = job.context();
  Batches batches(job, data, {.batch_size = kBatchSize, .seed = 3});
  const std::unique_ptr<Module> network = softmax_model().build(batches.problem());
  Weights weights(job, *network, {.optimizer = {.rule = Rule::sgd, .momentum = 0.9F}});
  for (int64_t step = 1; step <= steps; ++step) {
    const Batch batch = batches.next();
    weights.begin_step(batch, 0.01F);
    cx.backward(cross_entropy(cx, (*network)(cx, batch.images), batch.labels));
    weights.update();
  }
  weights.save(file);
}

void load_and_score(Job& job, const std::string& data, const std::string& file) {
  Batches batches(job, data, {.batch_size = kBatchSize, .held_out = true});
  const std::unique_ptr<Module> network = softmax_model().build(batches.problem());
  Weights weights(job, *network, {});
  weights.load(file);
  Context cx = job.context().for_inference();
  for (int64_t step = 1; step <= batches.steps_per_epoch(); ++step) {
    const Batch batch = batches.next();
    cx.begin_step({.samples = batch.samples});
    cross_entropy(cx, (*network)(cx, batch.images), batch.labels);
  }
  const Metrics sums = job.take_metrics(cx);
  const double ranks = job.sum(1);
  if (job.rank() == 0) fmt::print("{} {} {} {}\n", ranks, sums.count, sums.loss / sums.count, sums.correct);
}

}  // namespace
}  // namespace ringlet

int main(int count, char** arguments) {
  if (count != 4) return 2;
  return ringlet::run_job("own_loop", [&](ringlet::Job& job) {
    ringlet::train_and_save(job, arguments[1], std::stoi(arguments[2]), arguments[3]);
    ringlet::load_and_score(job, arguments[1], arguments[3]);
  });
}
