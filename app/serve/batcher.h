#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "app/inference/predictor.h"

namespace ringlet {

// Shares one network among many threads. Samples that arrive while it is busy make up its next batch, so a lone request
// waits for nothing, and under load the weights are read once for many.
class Batcher {
 public:
  explicit Batcher(Predictor& predictor) : predictor_(predictor) {}

  std::vector<Outputs> run(std::vector<Sample> samples);

 private:
  struct Job {
    Sample sample;
    std::promise<Outputs> outputs;
  };

  std::vector<std::future<Outputs>> submit(std::span<Sample> samples);
  std::vector<Job> next_batch(const std::stop_token& stop);
  void work(const std::stop_token& stop);

  Predictor& predictor_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Job> waiting_;
  std::jthread worker_{[this](const std::stop_token& stop) { work(stop); }};  // Last, so that it ends first.
};

}  // namespace ringlet
