#include "app/serve/batcher.h"

#include <algorithm>

namespace ringlet {

// A long request joins the queue a batch at a time, so that short ones get their turns in between.
std::vector<Outputs> Batcher::run(std::vector<Sample> samples) {
  std::vector<Outputs> outputs;
  while (outputs.size() < samples.size()) {
    const size_t count = std::min<size_t>(samples.size() - outputs.size(), predictor_.largest_batch());
    for (std::future<Outputs>& one : submit(std::span(samples).subspan(outputs.size(), count)))
      outputs.push_back(one.get());
  }
  return outputs;
}

std::vector<std::future<Outputs>> Batcher::submit(std::span<Sample> samples) {
  std::vector<std::future<Outputs>> futures;
  const std::lock_guard lock(mutex_);
  for (Sample& sample : samples) futures.push_back(waiting_.emplace_back(Job{std::move(sample)}).outputs.get_future());
  arrived_.notify_one();
  return futures;
}

// Empty once it is told to stop.
std::vector<Batcher::Job> Batcher::next_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait(lock, stop, [&] { return !waiting_.empty(); })) return {};
  const auto end = waiting_.begin() + predictor_.batch_within(std::ssize(waiting_));
  std::vector<Job> batch(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(end));
  waiting_.erase(waiting_.begin(), end);
  return batch;
}

void Batcher::work(const std::stop_token& stop) {
  for (std::vector<Job> batch = next_batch(stop); !batch.empty(); batch = next_batch(stop)) {
    try {
      std::vector<Sample> samples;
      samples.reserve(batch.size());
      for (Job& job : batch) samples.push_back(std::move(job.sample));
      std::vector<Outputs> outputs = predictor_.run(samples);
      for (size_t i = 0; i < batch.size(); ++i) batch[i].outputs.set_value(std::move(outputs[i]));
    } catch (const std::exception&) {
      for (Job& job : batch) job.outputs.set_exception(std::current_exception());
    }
  }
}

}  // namespace ringlet
