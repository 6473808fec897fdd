// The flags of `ringlet train`. A flag is a member of Flags and a row of the table below, from which come its parsing
// and its help, its way to the other ranks, its entry in summary.json, and what a resumed run does if it has changed.
#pragma once

#include <array>
#include <cfloat>
#include <optional>
#include <span>
#include <variant>

#include "dist/job/placement.h"
#include "engine/model.h"
#include "io/data/classes.h"
#include "io/limits.h"

namespace ringlet {

// What is left unset here comes from the model's recipe or from the data. See plan.h.
struct Flags {
  std::string model;
  std::string data;
  std::optional<int64_t> classes;
  std::optional<double> val_split;
  std::string init;
  std::vector<std::string> freeze;
  std::optional<int64_t> image_size;
  std::string image_feature;
  std::string label_feature;
  std::optional<Background> background;
  std::optional<double> pixel_max;
  bool skip_bad_images = false;
  std::vector<std::string> normalize;
  std::optional<double> random_crop;
  bool random_flip = false;
  std::optional<int64_t> random_shift;
  bool no_augment = false;
  std::optional<int64_t> cache_mb;
  std::string target;
  bool log_target = false;
  std::vector<std::string> ignore;
  std::vector<std::string> keep;
  std::optional<DecimalMark> decimal;
  std::vector<int64_t> hidden;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> batch_per_rank;
  int64_t accumulate = 1;
  std::optional<int64_t> epochs;
  std::optional<int64_t> max_steps;
  std::optional<int64_t> patience;
  uint64_t seed = 0;
  bool no_shuffle = false;
  std::optional<Rule> optimizer;
  std::optional<double> lr;
  std::optional<double> momentum;
  bool nesterov = false;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  std::optional<Decay> schedule;
  std::optional<int64_t> warmup_steps;
  std::optional<double> dropout;
  std::optional<double> label_smoothing;
  DeviceChoice device = DeviceChoice::automatic;
  int threads = 0;
  std::optional<Precision> precision;
  Tier kernels = Tier::automatic;
  bool no_graph = false;
  Algorithm collective = Algorithm::ring;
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

inline Choices<Rule> choices(std::optional<Rule>) {
  return {{"sgd", Rule::sgd}, {"adam", Rule::adam}, {"adamw", Rule::adamw}};
}
inline Choices<Decay> choices(std::optional<Decay>) {
  return {{"constant", Decay::constant}, {"cosine", Decay::cosine}};
}
inline Choices<DeviceChoice> choices(DeviceChoice) {
  return {{"auto", DeviceChoice::automatic}, {"cpu", DeviceChoice::cpu}, {"cuda", DeviceChoice::cuda}};
}
inline Choices<std::optional<Precision>> choices(std::optional<Precision>) {
  return {{"auto", std::nullopt}, {"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}};
}
inline Choices<Tier> choices(Tier) {
  using enum Tier;
  return {{"auto", automatic}, {"simt", simt}, {"mma", mma}, {"wgmma", wgmma}, {"vendor", vendor}};
}
inline Choices<Algorithm> choices(Algorithm) { return {{"ring", Algorithm::ring}, {"native", Algorithm::native}}; }

// The values that a flag takes, besides what its type says.
struct Limits {
  enum class Kind { none, path, whole, real, seconds } kind = Kind::none;
  long double least = 0;  // This type holds every int64_t.
  long double most = 0;
  const char* words = "";  // That say as much, of a real number.
};

constexpr int64_t kMaxCount = INT32_MAX;  // Steps and places in a batch are 32-bit words of a random counter.
constexpr int64_t kMaxBatch = 1'000'000;
constexpr int64_t kMaxThreads = 1024;

constexpr Limits whole(long double least, long double most) { return {Limits::Kind::whole, least, most}; }
constexpr Limits real(double least, double most, const char* words) { return {Limits::Kind::real, least, most, words}; }
constexpr Limits kAnyValue;
constexpr Limits kPath{Limits::Kind::path};
constexpr Limits kNotNegative = real(0, FLT_MAX, "a number, 0 or more");
constexpr Limits kBelowOne = real(0, 1 - FLT_EPSILON / 2, "at least 0 and below 1");
constexpr Limits kDuration{Limits::Kind::seconds, DBL_MIN, FLT_MAX, "a time above 0"};

// What it means if a run is started again with another value. All but the first kind are recorded as its settings.
enum class Effect {
  none,     // The flag is not about the experiment.
  source,   // It leads to the data, the network or the first weights, and those themselves are compared.
  fixed,    // It is another run.
  recipe,   // It applies to the steps that are left.
  length,   // It says how many those are.
  routine,  // It applies too, but is about the machine or the logs, and its default may differ between starts.
};

enum class OnlyFor { any_model, images, tables };

template <class... Types>
using MemberOfFlags = std::variant<Types Flags::*...>;

struct Flag {
  std::string_view spelling;  // As in the help, which adds a choice's words.
  MemberOfFlags<bool, int, int64_t, uint64_t, double, std::string, std::optional<int64_t>, std::optional<double>,
                std::vector<int64_t>, std::vector<std::string>, std::optional<Background>, std::optional<DecimalMark>,
                std::optional<Rule>, std::optional<Decay>, DeviceChoice, std::optional<Precision>, Tier, Algorithm>
      member;
  Limits limits;
  Effect effect;
  const char* help;  // The parser fills in what is in braces.
  OnlyFor only_for = OnlyFor::any_model;

  std::string_view name() const { return spelling.substr(0, spelling.find_first_of(" ,")); }
};

inline constexpr auto kDataFlags = std::to_array<Flag>({
    {"--model NAME", &Flags::model, kAnyValue, Effect::fixed, "The network: {models}. {default_model}"},
    {"--data,--data-folder PATH", &Flags::data, kPath, Effect::source,
     "A folder, file or quoted glob. Default: $DATA_DIR/mnist if there is one, else $DATA_DIR{default_data}"},
    {"--classes N", &Flags::classes, whole(1, kMaxClasses), Effect::source,
     "The number of classes. Default: as the labels show"},
    {"--val-split X", &Flags::val_split, kNotNegative, Effect::source,
     "Rows held out of training, picked by the seed: a fraction below 1, or a count. Default: 0 if the data has a "
     "labelled validation or test split, else 0.2"},
    {"--init FILE", &Flags::init, kPath, Effect::source,
     "Starting weights: RUN, RUN:best, or a PyTorch state_dict saved as safetensors, with the model's names and "
     "shapes. "
     "A head for other classes starts afresh, and the recipe is one for fine-tuning. A table model of Ringlet's also "
     "brings its columns and their encoding"},
    {"--freeze NAME,...", &Flags::freeze, kAnyValue, Effect::source,
     "Layers that training leaves as they are, by name or by the start of it, such as conv1,bn1,layer1"},
});

inline constexpr auto kImageFlags = std::to_array<Flag>({
    {"--image-size N", &Flags::image_size, whole(1, kMaxImageSide), Effect::fixed,
     "The side that images are resized to, bilinearly and antialiased. Default: the model's, else the data's",
     OnlyFor::images},
    {"--image-feature NAME", &Flags::image_feature, kAnyValue, Effect::fixed,
     "The feature of a TFRecord, or the NumPy array, that holds the images. Default: any of the usual names",
     OnlyFor::images},
    {"--label-feature NAME", &Flags::label_feature, kAnyValue, Effect::fixed,
     "The feature, array or column that holds the images' labels. Default: any of the usual names", OnlyFor::images},
    {"--background", &Flags::background, kAnyValue, Effect::fixed,
     "What shows through a transparent image; none drops the alpha channel. Default: a trained model's, else white",
     OnlyFor::images},
    {"--pixel-max X", &Flags::pixel_max, real(FLT_MIN, FLT_MAX, "a number above 0"), Effect::fixed,
     "The value of white in all but 8-bit pixels, such as 4095 for 12 bits. Default: a trained model's, else 1, 255 or "
     "65535, as the values show",
     OnlyFor::images},
    {"--skip-bad-images", &Flags::skip_bad_images, kAnyValue, Effect::none,
     "Decode every image before training, and leave out and count those that fail", OnlyFor::images},
    {"--normalize HOW,...", &Flags::normalize, kAnyValue, Effect::source,
     "What the model subtracts from pixels of 0 to 1, and then divides by: MEAN,DEVIATION, three of each, imagenet or "
     "none. Default: as for --init, else the model's",
     OnlyFor::images},
    {"--random-crop X", &Flags::random_crop, real(DBL_MIN, 1, "a share above 0 and up to 1, such as 0.8"),
     Effect::recipe, "Train on a random window of each image, from X to all of each side, enlarged to the whole",
     OnlyFor::images},
    {"--random-flip", &Flags::random_flip, kAnyValue, Effect::recipe,
     "Mirror half of the training images, left to right", OnlyFor::images},
    {"--random-shift N", &Flags::random_shift, whole(0, kMaxImageSide), Effect::recipe,
     "Move each resized training image by up to N pixels each way, as by padding with black and cropping",
     OnlyFor::images},
    {"--no-augment", &Flags::no_augment, kAnyValue, Effect::none,  // Recorded as the three above.
     "Leave out the crops, flips and shifts of the model's recipe", OnlyFor::images},
    {"--cache-mb N", &Flags::cache_mb, whole(0, kMaxCount), Effect::none,
     "MiB of decoded samples that each rank keeps. Default: 1024 divided among the ranks, and at least 128"},
});

inline constexpr auto kTableFlags = std::to_array<Flag>({
    {"--target COLUMN", &Flags::target, kAnyValue, Effect::fixed,
     "What to predict: text is classified, and numbers are regressed. Required for a table", OnlyFor::tables},
    {"--log-target", &Flags::log_target, kAnyValue, Effect::fixed,
     "Predict its natural logarithm. Errors are then in log units", OnlyFor::tables},
    {"--ignore COLUMN,...", &Flags::ignore, kAnyValue, Effect::source, "Columns to leave out", OnlyFor::tables},
    {"--keep COLUMN,...", &Flags::keep, kAnyValue, Effect::source,
     "Columns to use as they are, even if they identify the rows", OnlyFor::tables},
    {"--decimal", &Flags::decimal, kAnyValue, Effect::source,
     "The decimal mark of a table; the other may then mark thousands. Default: as its numbers show", OnlyFor::tables},
    {"--hidden N,...", &Flags::hidden, whole(1, kMaxHiddenWidth), Effect::source,
     "The widths of mlp's hidden layers. Default: 64,64"},
});

inline constexpr auto kLengthFlags = std::to_array<Flag>({
    {"--batch-size N", &Flags::batch_size, whole(1, kMaxBatch), Effect::recipe,
     "The global batch, whatever the number of ranks. An epoch's last may be short. Default: the model's recipe"},
    {"--batch-per-rank N", &Flags::batch_per_rank, whole(1, kMaxBatch), Effect::none,  // Recorded as the batch size.
     "Instead: the global batch is N times the ranks"},
    {"--accumulate N", &Flags::accumulate, whole(1, kMaxBatch), Effect::routine,
     "Take each rank's share of a batch in N parts: the same steps in less memory, but never as a CUDA graph. Default: "
     "1"},
    {"--epochs N", &Flags::epochs, whole(1, kMaxCount), Effect::length,
     "Stop after N passes over the data, counted from the run's first start. Default: the model's recipe"},
    {"--max-steps,--MAX_STEPS N", &Flags::max_steps, whole(1, kMaxCount), Effect::length,
     "Stop after N steps. Alone, it runs as many epochs as that takes; with --epochs, the earlier wins"},
    {"--patience N", &Flags::patience, whole(1, kMaxCount), Effect::recipe,
     "Finish once N evaluations in a row have not lowered the validation loss"},
    {"--seed N", &Flags::seed, whole(0, INT64_MAX), Effect::fixed,
     "Of the weights, the sample order, the held-out rows, augmentation and dropout. Default: 0"},
    {"--no-shuffle", &Flags::no_shuffle, kAnyValue, Effect::recipe, "Take the rows in file order"},
});

inline constexpr auto kOptimizerFlags = std::to_array<Flag>({
    {"--optimizer", &Flags::optimizer, kAnyValue, Effect::fixed,
     "PyTorch's formulas. Naming one sets the recipe aside for PyTorch's defaults: a constant rate of 0.001, no "
     "momentum, smoothing or augmentation, and a weight decay of 0.01 for adamw only"},
    {"--lr X", &Flags::lr, kNotNegative, Effect::recipe, "The peak learning rate"},
    {"--momentum X", &Flags::momentum, kBelowOne, Effect::recipe, "Of sgd, from 0 to below 1"},
    {"--nesterov", &Flags::nesterov, kAnyValue, Effect::recipe, "Take Nesterov's form of momentum"},
    {"--weight-decay X", &Flags::weight_decay, kNotNegative, Effect::recipe,
     "Added to the gradient, or for adamw decoupled from it"},
    {"--clip-norm X", &Flags::clip_norm, kNotNegative, Effect::recipe,
     "Scale the whole gradient down to this norm at most"},
    {"--schedule", &Flags::schedule, kAnyValue, Effect::recipe,
     "After the warm-up the rate stays, or falls along half a cosine to reach 0 one step after the last"},
    {"--warmup-steps N", &Flags::warmup_steps, whole(0, kMaxCount), Effect::recipe,
     "The rate at step s is lr * s / N up to step N. Default: a tenth of the steps under cosine, else 0"},
    {"--dropout P", &Flags::dropout, kBelowOne, Effect::recipe, "Replaces every dropout rate in the model"},
    {"--label-smoothing X", &Flags::label_smoothing, kBelowOne, Effect::recipe,
     "Spread this share of each label over all classes, in the training loss only"},
});

inline constexpr auto kMachineFlags = std::to_array<Flag>({
    {"--device", &Flags::device, kAnyValue, Effect::none,
     "Default: auto, which takes GPUs if every rank sees one, and says why if not"},
    {"--threads N", &Flags::threads, whole(1, kMaxThreads), Effect::none,
     "For each rank. Default: its share of the CPUs, and at most $OMP_NUM_THREADS"},
    {"--precision", &Flags::precision, kAnyValue, Effect::routine,
     "On the GPU. Master weights, moments and the saved model are fp32 in all. Default: auto, which is bf16 from sm_80 "
     "on, but fp32 for tables or with --kernels simt"},
    {"--kernels", &Flags::kernels, kAnyValue, Effect::routine,
     "A tier of our CUDA kernels, or cuBLASLt and cuDNN for comparison. Default: auto, which is always one of ours"},
    {"--no-graph", &Flags::no_graph, kAnyValue, Effect::none,
     "Launch each kernel by itself, not a step as one CUDA graph. The results are the same bits"},
    {"--collective", &Flags::collective, kAnyValue, Effect::routine,
     "Our ring, or NCCL's or MPI's own collectives for comparison. Default: ring"},
    {"--check-sync", &Flags::check_sync, kAnyValue, Effect::none,
     "Verify after every step that all ranks hold the same weights"},
    {"--timeout SECONDS", &Flags::timeout, kNotNegative, Effect::none,
     "How long a rank waits for another before it fails the job; 0 is for ever. Default: {timeout:.0f}"},
});

inline constexpr auto kOutputFlags = std::to_array<Flag>({
    {"--out DIR", &Flags::out, kPath, Effect::none,
     "The run folder. Naming it again resumes the run. Default: $RESULT_DIR, else a new one under runs/"},
    {"--log-every N", &Flags::log_every, whole(1, kMaxCount), Effect::routine,
     "Steps between lines of metrics. If given, each is printed too. Default: 10, and on a GPU 100"},
    {"--eval-every N", &Flags::eval_every, whole(1, kMaxCount), Effect::routine,
     "Steps between evaluations. Beside a validation split, the test split is scored only at the end. Default: an "
     "epoch, or for a table as many as give at most 25 evaluations"},
    {"--no-eval", &Flags::no_eval, kAnyValue, Effect::none, "Never evaluate"},  // Recorded as a null eval_every.
    {"--profile", &Flags::profile, kAnyValue, Effect::none, "At the end, print a step's time by op and pass"},
    {"--log-dir DIR", &Flags::log_dir, kPath, Effect::none,
     "For TensorBoard. Default: $LOG_DIR, else tensorboard/ in the run folder"},
});

inline constexpr auto kCheckpointFlags = std::to_array<Flag>({
    {"--checkpoint-dir DIR", &Flags::checkpoint_dir, kPath, Effect::none,
     "Default: $CHECKPOINT_DIR, else checkpoints/ in the run folder"},
    {"--checkpoint-every N", &Flags::checkpoint_every, whole(0, kMaxCount), Effect::none,
     "In steps, or 0 for none. Default: every 3 minutes"},
    {"--keep-checkpoints N", &Flags::keep_checkpoints, whole(1, kMaxCount), Effect::none,
     "How many of the newest are kept, besides the best. Default: 3"},
    {"--time-limit TIME", &Flags::time_limit, kDuration, Effect::none,
     "Save and stop after this many seconds, or as in 90m or 12h"},
});

struct FlagSection {
  const char* heading;
  std::span<const Flag> flags;
};

inline constexpr auto kFlagTable = std::to_array<FlagSection>({
    {"Model and data", kDataFlags},
    {"Images", kImageFlags},
    {"Tables", kTableFlags},
    {"Batches and length", kLengthFlags},
    {"Optimizer (what is not given comes from the model's recipe)", kOptimizerFlags},
    {"Machine", kMachineFlags},
    {"Output", kOutputFlags},
    {"Checkpoints", kCheckpointFlags},
});

}  // namespace ringlet
