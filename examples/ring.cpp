// The ring by itself: an all-reduce of one number a slice, with every rank's buffer after each turn.
//
//   mpirun -np 3 --oversubscribe build/examples/ring
#include <fmt/ranges.h>
#include <ringlet/ringlet.h>

using namespace ringlet;

// The ring runs over any Transport. This one passes messages on, after telling an observer.
class Watched : public Transport {
 public:
  Watched(std::shared_ptr<Transport> inner, std::function<void(View)> observer)
      : inner_(std::move(inner)), observer_(std::move(observer)) {}

  int rank() const override { return inner_->rank(); }
  int size() const override { return inner_->size(); }
  void exchange(View send, int to, View receive, int from) override {
    observer_(send);
    inner_->exchange(send, to, receive, from);
  }

 private:
  std::shared_ptr<Transport> inner_;
  std::function<void(View)> observer_;
};

void all_reduce_in_slow_motion(Job& job) {
  std::vector<float> numbers(job.size());
  for (int slice = 0; slice < job.size(); ++slice) numbers[slice] = 10 * (slice + 1) + job.rank();

  // A star marks what the rank is about to send to its right.
  const auto show = [&](const std::string& title, const void* sent) {
    std::string mine;
    for (const float& number : numbers) mine += fmt::format("{:>3}{}", number, &number == sent ? '*' : ' ');
    const std::vector<std::string> all = job.gather(mine);
    if (job.rank() == 0) fmt::print("{:<22}|{}|\n", title, fmt::join(all, "|"));
  };

  std::string phase = "reduce-scatter";
  int turn = 0;
  const auto observer = [&](View send) { show(fmt::format("{}, turn {}", phase, ++turn), send.data); };
  Ring ring(std::make_shared<Watched>(job.transport(), observer), job.context().pool());

  const View buffer{.data = numbers.data(), .rows = 1, .cols = job.size(), .pitch = job.size()};
  ring.reduce_scatter(buffer);
  phase = "all-gather";
  turn = 0;
  ring.all_gather(buffer);
  show("the sums", nullptr);
}

int main() { return run_job("ring", all_reduce_in_slow_motion, {.use_gpu = false, .threads = 1}); }
