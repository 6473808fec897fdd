// A training loop by hand: one epoch of MNIST, on any number of ranks.
//
//   mpirun -np 2 build/examples/by_hand
#include <ringlet/ringlet.h>

using namespace ringlet;

struct Digits : Module {
  Linear hidden{this, "hidden", {.in = {28, 28, 1}, .out = 128, .act = Act::relu}};
  Linear logits{this, "logits", {.in = {128}, .out = 10}};

  Tensor forward(Context& cx, Tensor x) override { return logits(cx, hidden(cx, x)); }
};

void train(Job& job) {
  Context& cx = job.context();
  Batches batches(job, mnist_folder(), {.batch_size = 120});
  Digits network;
  Weights weights(job, network, {.optimizer = {.rule = Rule::sgd, .momentum = 0.9F}});

  for (int64_t step = 1; step <= batches.steps_per_epoch(); ++step) {
    const Batch batch = batches.next();
    weights.begin_step(batch, /*learning_rate=*/0.1F);
    cx.backward(cross_entropy(cx, network(cx, batch.images), batch.labels));
    weights.update();

    if (step % 100 != 0) continue;
    const Metrics sums = job.take_metrics(cx);
    if (job.rank() == 0)
      fmt::print("step {}  loss {:.4f}  {} of {} right\n", step, sums.loss / sums.count, sums.correct, sums.count);
  }
}

int main() { return run_job("by_hand", train); }
