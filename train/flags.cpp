#include "train/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "engine/errors.h"
#include "io/data/classes.h"
#include "io/limits.h"
#include "train/flag_checks.h"

namespace ringlet {
namespace {

constexpr int64_t kMaxCount = INT32_MAX;  // Steps and places in a batch are 32-bit words of a random counter.
constexpr int64_t kMaxBatch = 1'000'000;
const CLI::Validator kBelowOne = within(0, std::nextafter(1.0F, 0.0F), "at least 0 and below 1");

void add_data_flags(CLI::App& app, const TrainProgram& program, Flags& flags) {
  std::vector<std::string> models(program.models.size());
  std::ranges::transform(program.models, models.begin(), &Model::name);
  app.option_defaults()->group("Model and data");
  app.add_option("--model", flags.model, "The network")->transform(one_of(models));
  app.add_option("--data,--data-folder", flags.data, "A folder, file or glob; default $DATA_DIR")->check(kPath);
  app.add_option("--classes", flags.classes, "Their number, if the labels do not show it")
      ->transform(whole(1, kMaxClasses));
  app.add_option("--val-split", flags.val_split, "Rows held out of training: a fraction below 1, or a count")
      ->check(kNotNegative);
  app.add_option("--init", flags.init, "Starting weights: a PyTorch state_dict saved as safetensors")->check(kPath);
}

void add_image_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Images");
  app.add_option("--image-size", flags.image_size, "The side that images are resized to")
      ->transform(whole(1, kMaxImageSide));
  app.add_option("--image-feature", flags.image_feature, "Its name in a TFRecord, if not a usual one");
  app.add_option("--label-feature", flags.label_feature,
                 "Its name in a TFRecord or a pixel CSV file, if not a usual one");
  app.add_flag("--skip-bad-images", flags.skip_bad_images, "Leave out, and count, images that cannot be decoded");
  app.add_option("--random-crop", flags.random_crop, "Train on random windows of at least this share of each side")
      ->check(within(DBL_MIN, 1, "a share above 0 and up to 1, such as 0.8"));
  app.add_flag("--random-flip", flags.random_flip, "Mirror half of the training images");
  app.add_option("--cache-mb", flags.cache_mb, "MiB of decoded samples that each rank keeps")
      ->transform(whole(0, kMaxCount));
}

void add_table_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Tables");
  app.add_option("--target", flags.target, "The column to predict: text is classified, numbers are regressed");
  app.add_flag("--log-target", flags.log_target, "Predict its natural logarithm");
  app.add_option("--ignore", flags.ignore, "Columns to leave out, with commas between")->delimiter(',')->take_all();
  app.add_option("--hidden", flags.hidden, "The widths of mlp's layers; default 64,64")
      ->delimiter(',')
      ->take_all()
      ->transform(whole(1, kMaxHiddenWidth));
}

void add_recipe_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Recipe (each model has its own defaults)");
  app.add_option("--batch-size", flags.batch_size, "The global batch, whatever the number of ranks")
      ->transform(whole(1, kMaxBatch));
  app.add_option("--batch-per-rank", flags.batch_per_rank, "The batch of each rank, instead")
      ->transform(whole(1, kMaxBatch));
  app.add_option("--accumulate", flags.accumulate, "Take each batch in this many parts, to save memory")
      ->transform(whole(1, kMaxBatch));
  app.add_option("--epochs", flags.epochs, "Stop after this many passes over the data")->transform(whole(1, kMaxCount));
  app.add_option("--max-steps,--MAX_STEPS", flags.max_steps, "Stop after this many steps")
      ->transform(whole(1, kMaxCount));
  app.add_option("--optimizer", flags.optimizer, "Sets the recipe aside for PyTorch's defaults")
      ->transform(one_of({"sgd", "adam", "adamw"}));
  app.add_option("--lr", flags.lr, "The peak learning rate")->check(kNotNegative);
  app.add_option("--momentum", flags.momentum, "For sgd")->check(kBelowOne);
  app.add_option("--weight-decay", flags.weight_decay, "As in PyTorch")->check(kNotNegative);
  app.add_option("--clip-norm", flags.clip_norm, "Scale the gradient down to this norm at most")->check(kNotNegative);
  app.add_option("--schedule", flags.schedule, "Of the learning rate")->transform(one_of({"constant", "cosine"}));
  app.add_option("--warmup-steps", flags.warmup_steps, "Default: a tenth of a cosine schedule, else none")
      ->transform(whole(0, kMaxCount));
  app.add_option("--dropout", flags.dropout, "Replaces every dropout rate in the model")->check(kBelowOne);
  app.add_option("--seed", flags.seed, "Of the weights, the sample order, dropout and crops")
      ->transform(whole(0, INT64_MAX));
  app.add_flag("--no-shuffle", flags.no_shuffle, "Take the rows in file order");
}

void add_machine_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Machine");
  app.add_option("--device", flags.device, "auto takes GPUs if every rank sees one")
      ->transform(one_of({"auto", "cpu", "cuda"}));
  app.add_option("--threads", flags.threads, "For each rank; default its share of the cores")
      ->transform(whole(1, kMaxThreads));
  app.add_option("--precision", flags.precision, "On the GPU; auto is bf16 where it can be")
      ->transform(one_of({"auto", "fp32", "tf32", "bf16"}));
  app.add_option("--kernels", flags.kernels, "A tier of ours, or cuBLAS and cuDNN")
      ->transform(one_of({"auto", "simt", "mma", "wgmma", "vendor"}));
  app.add_flag("--no-graph", flags.no_graph, "Launch each kernel by itself, not a step as one CUDA graph");
  app.add_option("--collective", flags.collective, "Our ring, or NCCL's or MPI's own")
      ->transform(one_of({"ring", "native"}));
  app.add_flag("--check-sync", flags.check_sync, "Verify after every step that all ranks hold the same weights");
  app.add_option("--timeout", flags.timeout, "Seconds that a rank waits for another; default 600, 0 for ever")
      ->check(kNotNegative);
}

void add_output_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Output");
  app.add_option("--out", flags.out,
                 "The run folder; default $RESULT_DIR, or a new one under runs/. Naming it again resumes")
      ->check(kPath);
  app.add_option("--log-every", flags.log_every, "Steps between lines of metrics; default 10, on a GPU 100")
      ->transform(whole(1, kMaxCount));
  app.add_option("--eval-every", flags.eval_every, "Steps between evaluations; default an epoch")
      ->transform(whole(1, kMaxCount));
  app.add_flag("--no-eval", flags.no_eval, "Never evaluate");
  app.add_flag("--profile", flags.profile, "Print a step's time by op and pass");
  app.add_option("--log-dir", flags.log_dir, "For TensorBoard; default $LOG_DIR, or tensorboard/ in the run folder")
      ->check(kPath);
}

void add_checkpoint_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Checkpoints");
  app.add_option("--checkpoint-dir", flags.checkpoint_dir, "Default $CHECKPOINT_DIR, or checkpoints/ in the run folder")
      ->check(kPath);
  app.add_option("--checkpoint-every", flags.checkpoint_every, "In steps, or 0 for none; default every 3 minutes")
      ->transform(whole(0, kMaxCount));
  app.add_option("--keep-checkpoints", flags.keep_checkpoints, "How many, besides the best; default 3")
      ->transform(whole(1, kMaxCount));
  app.add_option("--time-limit", flags.time_limit, "Save and stop after this many seconds, or as in 90m or 12h")
      ->check(within(DBL_MIN, FLT_MAX, "a time above 0"))
      ->transform(
          CLI::AsNumberWithUnit(std::map<std::string, double>{{"s", 1}, {"m", 60}, {"h", 3600}}).description(""));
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
  if (flags.model.empty()) flags.model = program.default_model;

  if (flags.model.empty()) throw bad_input("--model is required; --help lists the models");
  if (flags.data.empty()) throw bad_input("--data is required: a folder, file or glob");
}

}  // namespace

std::optional<Flags> parse_flags(const TrainProgram& program, std::vector<std::string> arguments) {
  CLI::App app("Trains a network, alone or on the ranks of an MPI job.", program.name);
  app.footer(fmt::format("Example:\n  mpirun -np 8 {} --model {} --data data/mnist --epochs 2 --out runs/first",
                         program.name,
                         program.default_model.empty() ? program.models.front().name : program.default_model));
  app.get_formatter()->column_width(44);
  app.set_config("--config", "", "The same settings as TOML; flags win");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.option_defaults()->take_last();

  Flags flags;
  add_data_flags(app, program, flags);
  add_image_flags(app, flags);
  add_table_flags(app, flags);
  add_recipe_flags(app, flags);
  add_machine_flags(app, flags);
  add_output_flags(app, flags);
  add_checkpoint_flags(app, flags);

  const auto typed = [all = arguments](const std::string& flag) {
    return std::ranges::any_of(all, [&](const std::string& argument) { return argument.starts_with(flag); });
  };
  try {
    std::ranges::reverse(arguments);  // CLI11 takes them from the back.
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return std::nullopt;
  } catch (const CLI::ConfigError& problem) {
    throw bad_input("{}: unknown setting ({}); the names are those in --help, without the leading --",
                    app.get_config_ptr()->as<std::string>(), problem.what());
  } catch (const CLI::ParseError& problem) {
    throw bad_input("{} (see --help)", problem.what());
  }
  // Flags win over the config file, also where it gives the batch the other way.
  if (typed("--batch-size") && !typed("--batch-per-rank")) flags.batch_per_rank.reset();
  if (typed("--batch-per-rank") && !typed("--batch-size")) flags.batch_size.reset();
  fill_defaults(program, flags);
  return flags;
}

}  // namespace ringlet
