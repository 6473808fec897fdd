// The parts of a training loop that you write yourself. examples/by_hand.cpp puts them together.
// Every rank must make the same calls in the same order: none of them belongs under `if (job.rank() == 0)`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dist/collectives.h"
#include "dist/transport.h"
#include "engine/model.h"

namespace ringlet {

struct JobOptions {
  bool use_gpu = true;  // If every rank has one.
  CudaOptions cuda;
  int threads = 0;       // For each rank; 0 shares the cores out.
  double timeout = 600;  // Seconds that a rank waits for another before the job fails; 0 waits for ever.
};

// This process's part in an MPI job. One that no launcher started is a job of one rank.
class Job {
 public:
  int rank() const;
  int size() const;

  Context& context();                      // For training, on this rank's device.
  Collectives& collectives();              // The ring, on the context's memory and in order with its kernels.
  std::shared_ptr<Transport> transport();  // Between the ranks' host memories.

  // Every rank must call these.
  std::vector<std::string> gather(const std::string& mine);  // Every rank's text, in rank order.
  double sum(double mine);
  Metrics take_metrics(Context& cx);  // Context::take_metrics(), summed over the ranks.

 private:
  friend class Batches;
  friend class Weights;
  friend int run_job(const std::string& program, const std::function<void(Job&)>& body, const JobOptions& options);

  struct State;
  explicit Job(State& state) : state_(state) {}
  State& state_;
};

// Starts MPI, runs the body, and returns the exit status. If the body throws on any rank, the error is printed once,
// after the program's name, and the whole job ends. A process can call this once.
int run_job(const std::string& program, const std::function<void(Job&)>& body, const JobOptions& options = {});

// This rank's share of a global batch. Its tensors hold until the next batch is asked for.
struct Batch {
  Tensor images;             // [N, H, W, C], from 0 to 1.
  Tensor labels;             // i32 [N, 1]. N is always the same: rows that a short batch does not reach have kNoLabel.
  int64_t first_sample = 0;  // Its place in the global batch.
  int64_t samples = 0;       // In the global batch.
  int64_t rows = StepState().rows;  // Of the N, those that have labels.
};

// Labelled images from any path that --data takes, epoch after epoch.
class Batches {
 public:
  struct Options {
    int64_t batch_size = 128;   // Of all ranks together.
    uint64_t seed = 0;          // Shuffles the training images.
    int64_t image_size = 0;     // The side that images are resized to; 0 leaves them as they are.
    bool held_out = false;      // Instead: the test images, or else the validation images, in order.
    Augmentation augmentation;  // Drawn from the seed too.
  };

  Batches(Job& job, const std::string& path, const Options& options);
  ~Batches();

  const Problem& problem() const;
  int64_t steps_per_epoch() const;
  Batch next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Gives a network its weights, the same on every rank, and holds this rank's shard of their optimizer. A network has
// one of these, and must outlive it.
class Weights {
 public:
  struct Options {
    OptimizerSettings optimizer;
    uint64_t seed = 0;  // For the starting values, and for dropout.
  };

  Weights(Job& job, Module& network, const Options& options);
  ~Weights();

  // Context::begin_step(), with the number of the next update.
  void begin_step(const Batch& batch, float learning_rate);

  // Each backward only adds to the gradients. This sends them round the ring, leaves every rank with the same new
  // weights, and clears the gradients.
  void update();

  // A PyTorch state_dict in a safetensors file. Every rank must call these, and not between backward and update().
  void save(const std::string& path);  // Replaces no file of another kind.
  void load(const std::string& path);  // The optimizer starts afresh.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringlet
