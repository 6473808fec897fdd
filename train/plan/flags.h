// The command line of `ringlet train`, as it was given. docs/reference.md explains each flag.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dist/job/group.h"
#include "engine/model.h"

namespace ringlet {

// What is left unset here comes from the model's recipe or from the data. See plan.h. A new member also goes into the
// list in program.cpp, by which rank 0 sends them to the others.
struct Flags {
  std::string model;
  std::string data;
  std::optional<int64_t> classes;
  std::optional<double> val_split;
  std::optional<int64_t> image_size;
  std::string image_feature;
  std::string label_feature;
  std::optional<std::string> background;
  std::optional<double> pixel_max;
  bool skip_bad_images = false;
  double random_crop = 1;
  bool random_flip = false;
  std::optional<int64_t> cache_mb;
  std::string target;
  bool log_target = false;
  std::vector<std::string> ignore;
  std::vector<std::string> keep;
  std::string decimal;
  std::vector<int64_t> hidden;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> batch_per_rank;
  int64_t accumulate = 1;
  std::optional<int64_t> epochs;
  std::optional<int64_t> max_steps;
  std::optional<std::string> optimizer;
  std::optional<double> lr;
  std::optional<double> momentum;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  std::optional<std::string> schedule;
  std::optional<int64_t> warmup_steps;
  std::optional<double> dropout;
  uint64_t seed = 0;
  bool no_shuffle = false;
  std::string init;
  std::string device = "auto";
  int threads = 0;
  std::string precision = "auto";
  std::string kernels = "auto";
  bool no_graph = false;
  std::string collective = "ring";
  bool check_sync = false;
  double timeout = Group::kDefaultTimeout;
  std::string out;
  std::optional<int64_t> log_every;
  std::optional<int64_t> eval_every;
  bool no_eval = false;
  bool profile = false;
  std::string log_dir;
  std::string checkpoint_dir;
  std::optional<int64_t> checkpoint_every;
  int64_t keep_checkpoints = 3;
  std::optional<double> time_limit;
};

}  // namespace ringlet
