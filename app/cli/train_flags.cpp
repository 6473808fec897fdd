#include "app/cli/train_flags.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "app/cli/command_line.h"
#include "app/cli/data_flags.h"
#include "engine/errors.h"
#include "io/data/classes.h"
#include "io/limits.h"
#include "train/plan/devices.h"

namespace ringlet {
namespace {

constexpr int64_t kMaxCount = INT32_MAX;  // Steps and places in a batch are 32-bit words of a random counter.
constexpr int64_t kMaxBatch = 1'000'000;
const CLI::Validator kBelowOne = within(0, std::nextafter(1.0F, 0.0F), "at least 0 and below 1");

// A program with one network needs no --model.
std::string default_model_of(const TrainProgram& program) {
  return program.default_model.empty() && program.models.size() == 1 ? program.models[0].name : program.default_model;
}

void add_data_flags(CommandLine& line, const TrainProgram& program, Flags& flags) {
  std::vector<std::string> models(program.models.size());
  std::ranges::transform(program.models, models.begin(), &Model::name);
  const std::string fallback = default_model_of(program);
  line.heading("Model and data");
  line.option("--model NAME", flags.model,
              fmt::format("The network: {}. {}", fmt::join(models, ", "),
                          fallback.empty() ? "Required" : "Default: " + fallback))
      ->transform(one_of(models));
  line.option("--data,--data-folder PATH", flags.data,
              fmt::format("A folder, file or quoted glob. Default: $DATA_DIR/mnist if there is one, else $DATA_DIR{}",
                          program.default_data.empty() ? "" : ", else the data that comes with this program"))
      ->check(kPath);
  line.option("--classes N", flags.classes, "The number of classes. Default: as the labels show")
      ->transform(whole(1, kMaxClasses));
  line.option("--val-split X", flags.val_split,
              "Rows held out of training, picked by the seed: a fraction below 1, or a count. Default: 0 if the data "
              "has a labelled validation or test split, else 0.2")
      ->check(kNotNegative);
  line.option("--init FILE", flags.init,
              "Starting weights: a PyTorch state_dict saved as safetensors, in any float type, with the model's names "
              "and shapes. A table model of Ringlet's also brings its columns and their encoding")
      ->check(kPath);
  line.config_file("These settings as TOML, such as batch-size = 64. Flags win");
}

void add_image_flags(CommandLine& line, Flags& flags) {
  line.heading("Images");
  line.option("--image-size N", flags.image_size,
              "The side that images are resized to, bilinearly and antialiased. Default: the model's, else the data's")
      ->transform(whole(1, kMaxImageSide));
  line.option("--image-feature NAME", flags.image_feature, kImageFeatureHelp);
  line.option("--label-feature NAME", flags.label_feature, kLabelFeatureHelp);
  add_pixel_flags(line, flags.background, flags.pixel_max);
  line.flag("--skip-bad-images", flags.skip_bad_images,
            "Decode every image before training, and leave out and count those that fail");
  line.option("--random-crop X", flags.random_crop,
              "Train on a random window of each image, from X to all of each side, enlarged to the whole. Default: 1, "
              "the whole image")
      ->check(within(DBL_MIN, 1, "a share above 0 and up to 1, such as 0.8"));
  line.flag("--random-flip", flags.random_flip, "Mirror half of the training images, left to right");
  line.option("--cache-mb N", flags.cache_mb,
              "MiB of decoded samples that each rank keeps. Default: 1024 divided among the ranks, and at least 128")
      ->transform(whole(0, kMaxCount));
}

void add_table_flags(CommandLine& line, Flags& flags) {
  line.heading("Tables");
  line.option("--target COLUMN", flags.target,
              "What to predict: text is classified, and numbers are regressed. Required for a table");
  line.flag("--log-target", flags.log_target, "Predict its natural logarithm. Errors are then in log units");
  line.option("--ignore COLUMN,...", flags.ignore, "Columns to leave out")->delimiter(',')->take_all();
  line.option("--keep COLUMN,...", flags.keep, "Columns to use as they are, even if they identify the rows")
      ->delimiter(',')
      ->take_all();
  add_decimal_flag(line, flags.decimal);
  line.option("--hidden N,...", flags.hidden, "The widths of mlp's hidden layers. Default: 64,64")
      ->delimiter(',')
      ->take_all()
      ->transform(whole(1, kMaxHiddenWidth));
}

void add_length_flags(CommandLine& line, Flags& flags) {
  line.heading("Batches and length");
  line.option(
          "--batch-size N", flags.batch_size,
          "The global batch, whatever the number of ranks. An epoch's last may be short. Default: the model's recipe")
      ->transform(whole(1, kMaxBatch));
  line.option("--batch-per-rank N", flags.batch_per_rank, "Instead: the global batch is N times the ranks")
      ->transform(whole(1, kMaxBatch));
  line.option("--accumulate N", flags.accumulate,
              "Take each rank's share of a batch in N parts: the same steps in less memory, but never as a CUDA graph. "
              "Default: 1")
      ->transform(whole(1, kMaxBatch));
  line.option("--epochs N", flags.epochs,
              "Stop after N passes over the data, counted from the run's first start. Default: the model's recipe")
      ->transform(whole(1, kMaxCount));
  line.option("--max-steps,--MAX_STEPS N", flags.max_steps,
              "Stop after N steps. Alone, it runs as many epochs as that takes; with --epochs, the earlier wins")
      ->transform(whole(1, kMaxCount));
  line.option("--seed N", flags.seed,
              "Of the weights, the sample order, the held-out rows, crops, flips and dropout. Default: 0")
      ->transform(whole(0, INT64_MAX));
  line.flag("--no-shuffle", flags.no_shuffle, "Take the rows in file order");
}

void add_optimizer_flags(CommandLine& line, Flags& flags) {
  line.heading("Optimizer (what is not given comes from the model's recipe)");
  line.choice("--optimizer", {"sgd", "adam", "adamw"}, flags.optimizer,
              "PyTorch's formulas. Naming one sets the recipe aside for PyTorch's defaults: a constant rate of 0.001, "
              "no momentum, and a weight decay of 0.01 for adamw only");
  line.option("--lr X", flags.lr, "The peak learning rate")->check(kNotNegative);
  line.option("--momentum X", flags.momentum, "Of sgd, from 0 to below 1")->check(kBelowOne);
  line.option("--weight-decay X", flags.weight_decay, "Added to the gradient, or for adamw decoupled from it")
      ->check(kNotNegative);
  line.option("--clip-norm X", flags.clip_norm, "Scale the whole gradient down to this norm at most")
      ->check(kNotNegative);
  line.choice("--schedule", {"constant", "cosine"}, flags.schedule,
              "After the warm-up the rate stays, or falls along half a cosine to reach 0 one step after the last");
  line.option("--warmup-steps N", flags.warmup_steps,
              "The rate at step s is lr * s / N up to step N. Default: a tenth of the steps under cosine, else 0")
      ->transform(whole(0, kMaxCount));
  line.option("--dropout P", flags.dropout, "Replaces every dropout rate in the model")->check(kBelowOne);
}

void add_machine_flags(CommandLine& line, Flags& flags) {
  line.heading("Machine");
  line.choice("--device", kDevices, flags.device,
              "Default: auto, which takes GPUs if every rank sees one, and says why if not");
  line.option("--threads N", flags.threads,
              "For each rank. Default: its share of the CPUs, and at most $OMP_NUM_THREADS")
      ->transform(whole(1, kMaxThreads));
  line.choice("--precision", {"auto", "fp32", "tf32", "bf16"}, flags.precision,
              "On the GPU. Master weights, moments and the saved model are fp32 in all. Default: auto, which is bf16 "
              "from sm_80 on, but fp32 for tables or with --kernels simt");
  line.choice(
      "--kernels", {"auto", "simt", "mma", "wgmma", "vendor"}, flags.kernels,
      "A tier of our CUDA kernels, or cuBLASLt and cuDNN for comparison. Default: auto, which is always one of ours");
  line.flag("--no-graph", flags.no_graph,
            "Launch each kernel by itself, not a step as one CUDA graph. The results are the same bits");
  line.choice("--collective", {"ring", "native"}, flags.collective,
              "Our ring, or NCCL's or MPI's own collectives for comparison. Default: ring");
  line.flag("--check-sync", flags.check_sync, "Verify after every step that all ranks hold the same weights");
  line.option("--timeout SECONDS", flags.timeout,
              fmt::format("How long a rank waits for another before it fails the job; 0 is for ever. Default: {:.0f}",
                          flags.timeout))
      ->check(kNotNegative);
}

void add_output_flags(CommandLine& line, Flags& flags) {
  line.heading("Output");
  line.option("--out DIR", flags.out,
              "The run folder. Naming it again resumes the run. Default: $RESULT_DIR, else a new one under runs/")
      ->check(kPath);
  line.option("--log-every N", flags.log_every,
              "Steps between lines of metrics. If given, each is printed too. Default: 10, and on a GPU 100")
      ->transform(whole(1, kMaxCount));
  line.option("--eval-every N", flags.eval_every,
              "Steps between evaluations. Beside a validation split, the test split is scored only at the end. "
              "Default: an epoch, or for a table as many as give at most 25 evaluations")
      ->transform(whole(1, kMaxCount));
  line.flag("--no-eval", flags.no_eval, "Never evaluate");
  line.flag("--profile", flags.profile, "At the end, print a step's time by op and pass");
  line.option("--log-dir DIR", flags.log_dir, "For TensorBoard. Default: $LOG_DIR, else tensorboard/ in the run folder")
      ->check(kPath);
}

void add_checkpoint_flags(CommandLine& line, Flags& flags) {
  line.heading("Checkpoints");
  line.option("--checkpoint-dir DIR", flags.checkpoint_dir,
              "Default: $CHECKPOINT_DIR, else checkpoints/ in the run folder")
      ->check(kPath);
  line.option("--checkpoint-every N", flags.checkpoint_every, "In steps, or 0 for none. Default: every 3 minutes")
      ->transform(whole(0, kMaxCount));
  line.option("--keep-checkpoints N", flags.keep_checkpoints,
              fmt::format("How many of the newest are kept, besides the best. Default: {}", flags.keep_checkpoints))
      ->transform(whole(1, kMaxCount));
  line.option("--time-limit TIME", flags.time_limit, "Save and stop after this many seconds, or as in 90m or 12h")
      ->check(within(DBL_MIN, FLT_MAX, "a time above 0"))
      ->transform(CLI::AsNumberWithUnit(std::map<std::string, double>{{"s", 1}, {"m", 60}, {"h", 3600}}));
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Job systems say in the environment where the data is and where results go.
void fill_defaults(const TrainProgram& program, Flags& flags) {
  if (const std::filesystem::path folder = environment("DATA_DIR"); flags.data.empty() && !folder.empty()) {
    flags.data = std::filesystem::is_directory(folder / "mnist") ? folder / "mnist" : folder;
  }
  if (flags.data.empty()) flags.data = program.default_data;
  if (flags.out.empty()) flags.out = environment("RESULT_DIR");
  if (flags.checkpoint_dir.empty()) flags.checkpoint_dir = environment("CHECKPOINT_DIR");
  if (flags.log_dir.empty()) flags.log_dir = environment("LOG_DIR");
  if (flags.model.empty()) flags.model = default_model_of(program);

  if (flags.model.empty()) throw bad_input("--model is required; --help lists the models");
  if (flags.data.empty()) throw bad_input("--data is required: a folder, file or glob");
}

}  // namespace

std::string train_example(const TrainProgram& program) {
  const Model& model = program.models.at(0);
  std::string example = "mpirun -np 8 " + program.name;
  if (default_model_of(program).empty()) example += " --model " + model.name;
  if (program.default_data.empty())
    example += model.for_tables ? " --data table.csv --target price" : " --data data/mnist";
  return example + " --epochs 2 --out runs/first";
}

std::optional<Flags> parse_flags(const TrainProgram& program, const std::vector<std::string>& arguments) {
  CommandLine line(
      {.name = program.name, .usage = "[FLAGS]", .summary = kTrainSummary, .example = train_example(program)});
  Flags flags;
  add_data_flags(line, program, flags);
  add_image_flags(line, flags);
  add_table_flags(line, flags);
  add_length_flags(line, flags);
  add_optimizer_flags(line, flags);
  add_machine_flags(line, flags);
  add_output_flags(line, flags);
  add_checkpoint_flags(line, flags);
  if (!line.parse(arguments)) return std::nullopt;

  const auto typed = [&](const std::string& flag) {
    return std::ranges::any_of(arguments, [&](const std::string& argument) { return argument.starts_with(flag); });
  };
  // Flags win over the config file, also where it gives the batch the other way.
  if (typed("--batch-size") && !typed("--batch-per-rank")) flags.batch_per_rank.reset();
  if (typed("--batch-per-rank") && !typed("--batch-size")) flags.batch_size.reset();
  fill_defaults(program, flags);
  return flags;
}

}  // namespace ringlet
