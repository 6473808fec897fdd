#include "app/program.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/train_flags.h"
#include "io/installation.h"
#include "train/interruptions.h"
#include "train/trainer.h"

// An unset flag travels as null.
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace ringlet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Flags, model, data, classes, val_split, image_size, batch_size, batch_per_rank,
                                   epochs, max_steps, optimizer, lr, momentum, weight_decay, clip_norm, schedule,
                                   warmup_steps, dropout, seed, no_shuffle, init, device, threads, precision, kernels,
                                   no_graph, collective, out, log_every, eval_every, no_eval, image_feature,
                                   label_feature, skip_bad_images, random_crop, random_flip, cache_mb, target,
                                   log_target, ignore, hidden, accumulate, check_sync, timeout, profile, log_dir,
                                   checkpoint_dir, checkpoint_every, keep_checkpoints, time_limit, background,
                                   pixel_max, keep, decimal)

namespace {

// Ranks on other hosts may have another environment and no config file, so rank 0 reads them for all.
std::optional<Flags> agree_on_flags(Group& group, const TrainProgram& program,
                                    const std::vector<std::string>& arguments) {
  std::string message;
  group.on_root([&] { nlohmann::json::to_cbor(parse_flags(program, arguments), message); });
  return nlohmann::json::from_cbor(group.broadcast(message)).get<std::optional<Flags>>();
}

}  // namespace

int train_main(const TrainProgram& program, const std::vector<std::string>& arguments) {
  prepare_for_interruptions();
  return run_mpi_group(program.name, [&](const std::shared_ptr<Group>& group) {
    if (const std::optional<Flags> flags = agree_on_flags(*group, program, arguments)) {
      train(group, *std::ranges::find(program.models, flags->model, &Model::name), *flags);
    }
  });
}

std::string mnist_folder() { return weakly_canonical(installation_prefix() / "share/ringlet/mnist"); }

}  // namespace ringlet
