#include "train/record/overview.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <thread>

#include "dist/job/mpi_library.h"
#include "io/cells.h"
#include "io/data/classes.h"
#include "kernels/backend.h"
#include "train/plan/devices.h"
#include "train/record/text.h"
#include "train/run/network.h"

namespace ringlet {
namespace {

std::string line(std::string_view topic, std::string_view text) { return fmt::format("{:<9}{}\n", topic, text); }

std::string describe_samples(const Data& data, const Problem& problem) {
  if (data.table)
    return fmt::format("{} as {}", counted(std::ssize(data.table->columns), "column"),
                       counted(problem.features, "input"));
  std::string shape = fmt::format("{}x{}x{}", data.height, data.width, data.channels);
  if (problem.height == data.height && problem.width == data.width) return shape;
  return fmt::format("{}, resized to {}x{}", shape, problem.height, problem.width);
}

std::string describe_answers(const Data& data) {
  if (data.classes == 0)
    return data.table && data.table->log_target ? "regression on the target's logarithm" : "regression";
  const bool numbered = data.class_names.front() == "0" && data.class_names.back() == std::to_string(data.classes - 1);
  return fmt::format("{} classes{}", data.classes, numbered ? "" : ": " + first_few(data.class_names));
}

std::string describe_window(const Window& window, Extent usual_stride) {
  const std::string stride = window.stride == usual_stride ? "" : fmt::format(" stride {}", window.stride.h);
  return fmt::format(" {}x{}{}", window.size.h, window.size.w, stride);
}

std::string settings_in_table(const traced::Conv2d& conv) { return describe_window(conv.window, 1); }
std::string settings_in_table(const traced::MaxPool& pool) { return describe_window(pool.window, pool.window.size); }
std::string settings_in_table(const traced::AvgPool& pool) { return describe_window(pool.window, pool.window.size); }
std::string settings_in_table(const traced::Dropout& dropout) { return fmt::format(" {:.3g}", dropout.rate); }
std::string settings_in_table(const traced::Normalize& normalize) {
  const auto& [mean, deviation] = normalize.normalization;
  return fmt::format(" {:.3g} by {:.3g}", fmt::join(mean, ","), fmt::join(deviation, ","));
}
std::string settings_in_table(const auto& /*other*/) { return ""; }

std::string describe_op(const TracedOp& op) {
  return op.op + std::visit([](const auto& primitive) { return settings_in_table(primitive); }, op.primitive);
}

// A sum, an activation or a max-pool shares the row of the op that it follows: "conv2d 5x5, relu, max_pool 2x2".
bool shares_row(const TracedOp& op, const TracedOp& before) {
  return (std::holds_alternative<traced::Relu>(op.primitive) || std::holds_alternative<traced::Add>(op.primitive) ||
          std::holds_alternative<traced::MaxPool>(op.primitive)) &&
         op.inputs.front().name == before.output.name;
}

using TableRow = std::array<std::string, 4>;

std::string layer_table(const std::vector<TableRow>& rows) {
  size_t width = 14;
  for (const TableRow& row : rows) width = std::max(width, row[0].size() + 2);
  std::string text;
  for (const auto& [layer, op, output, parameters] : rows) {
    const std::string row = fmt::format("{:<{}}{:<52}{:<14}{:>11}", layer, width, op, output, parameters);
    text += line("", row.substr(0, row.find_last_not_of(' ') + 1));
  }
  return text;
}

}  // namespace

std::string describe_data(const Data& data, const Plan& plan) {
  std::string counts = with_commas(data.train.size()) + " train";
  if (!data.validation.empty()) counts += fmt::format(", {} validation", with_commas(data.validation.size()));
  if (!data.test.empty()) counts += fmt::format(", {} test", with_commas(data.test.size()));
  if (!data.unlabelled.empty())
    counts += fmt::format(", {} unlabelled (for `ringlet predict`)", with_commas(data.unlabelled.size()));
  std::string text =
      line("Data", fmt::format("{} in {}", data.format, data.location)) +
      line("", fmt::format("{}; {}; {}", counts, describe_samples(data, plan.problem), describe_answers(data)));
  if (!data.label_field.empty())
    text += line("", fmt::format("{} from {}", data.classes > 0 ? "labels" : "targets", data.label_field));
  for (const std::string& note : data.notes) text += line("", note);
  for (const std::string& warning : data.warnings) text += line("Warning", warning);

  std::vector<std::string> unseen;
  for (const int32_t label : unseen_classes(data)) unseen.push_back(data.class_names[label]);
  if (!unseen.empty()) text += line("Warning", "no training row has the label " + first_few(unseen));
  return text;
}

std::string describe_network(const Trace& trace, const Module& network, const std::string& name) {
  const int64_t frozen = parameter_count(network, Parameter::Role::frozen);
  const std::string title = fmt::format("{}, {}{}", name, counted(parameter_count(network), "parameter"),
                                        frozen > 0 ? fmt::format(" and {} frozen", with_commas(frozen)) : "");
  std::vector<TableRow> rows{{"layer", "operation", "output", "parameters"}};
  for (auto op = trace.ops.begin(); op != trace.ops.end(); ++op) {
    std::string layer;
    int64_t count = 0;
    for (const TracedValue& input : op->inputs) {
      const auto parameter = std::ranges::find(network.parameters(), input.name, &Parameter::name);
      if (parameter == network.parameters().end() || (*parameter)->spec.statistic) continue;
      layer = input.name.substr(0, input.name.rfind('.'));
      count += element_count(input.shape);
    }
    std::string operation = describe_op(*op);
    while (op + 1 != trace.ops.end() && shares_row(op[1], *op)) operation += ", " + describe_op(*++op);
    const std::string output = fmt::format("{}", fmt::join(std::span(op->output.shape).subspan(1), "x"));
    rows.push_back({layer, operation, output, count > 0 ? with_commas(count) : ""});
  }
  return line("Model", title) + layer_table(rows);
}

std::string describe_init(const RunSetup& run) {
  if (run.flags.init.empty()) return "";
  return line("Init", run.flags.init) + (run.init_note.empty() ? "" : line("", run.init_note));
}

std::string describe_machine(const Backend& backend, const Placement& placement, const Flags& flags, int ranks) {
  std::string who = fmt::format("{}, {} each", counted(ranks, "rank"), counted(placement.threads, "thread"));
  if (placement.on_gpu()) who += fmt::format(", on {}", counted(placement.gpu_count, "GPU"));
  if (ranks > 1)
    who += fmt::format("; {} over {}", flags.collective == Algorithm::ring ? "ring" : "native collectives",
                       placement.link == Link::nccl ? "NCCL" : "MPI");
  if (uses_graph(flags, placement)) who += "; a step is one CUDA graph";
  std::string text =
      line("Device", fmt::format("{}; {}", backend.description(), placement.reason)) + line("Ranks", who);

  if (const std::optional<Launch> launch = find_launch(); launch && launch->size > ranks) {
    text += line("Warning",
                 fmt::format("{} ranks were started, but each trains alone; `ringlet doctor` says why", launch->size));
  }
  if (placement.link == Link::staged) {
    text += line("Notice",
                 placement.why_staged + ", so gradients are staged through MPI; NCCL with one rank a GPU is faster");
  }
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  if (!placement.on_gpu() && ranks * placement.cpus < cores) {
    text += line("Notice", fmt::format("a rank is bound to {} of {} CPUs; if mpirun did that, --bind-to none frees it",
                                       placement.cpus, cores));
  }
  return text;
}

std::string describe_plan(const Plan& plan, int ranks) {
  const int64_t batch = plan.epochs.batch_size;
  const int64_t fewest = batch / ranks;
  const std::string each = batch % ranks == 0 ? with_commas(fewest) : fmt::format("{} or {}", fewest, fewest + 1);
  const Schedule& schedule = plan.schedule;
  const auto [crop, flip, shift] = plan.augmentation;
  std::string extras = plan.label_smoothing > 0 ? fmt::format(", label smoothing {}", plan.label_smoothing) : "";
  if (crop < 1) extras += fmt::format(", crops from {}", crop);
  if (flip) extras += ", flips";
  if (shift > 0) extras += fmt::format(", shifts of up to {}", shift);
  return line("Batch", fmt::format("{} global, {} per rank{}; {}, {} an epoch", with_commas(batch), each,
                                   plan.passes > 1 ? fmt::format(", in {} passes", plan.passes) : "",
                                   counted(plan.steps, "step"), with_commas(plan.epochs.steps_per_epoch()))) +
         line("Recipe", fmt::format("{} at {}, {} schedule, {}{}", word_for(plan.optimizer.rule), schedule.peak,
                                    word_for(schedule.decay), counted(schedule.warmup_steps, "warm-up step"), extras));
}

std::string describe_output(const RunSetup& run) {
  std::string text = line("Output", run.folder->path().string());
  if (!run.start) return text;
  for (const std::string& warning : run.resume.warnings) text += line("Warning", warning);
  const int64_t step = run.start->position.step;
  text +=
      line("Resuming", fmt::format("after step {}, from {}", step, run.folder->checkpoints().path_for(step).string()));
  if (step == run.plan.steps)
    return text + line("Notice", "it has all the steps that were asked for, so the model is its weights as they are");
  return run.resume.changes.empty() ? text : text + line("", "changed: " + run.resume.changes);
}

std::string describe_finished(const RunSetup& run) {
  const char* more = run.resume.steps < run.plan.steps ? "--patience" : "--max-steps or --epochs";
  return fmt::format("The run in {} is finished, after {}.{}\n", run.folder->path().string(),
                     counted(run.resume.steps, "step"),
                     run.start ? fmt::format(" A larger {} goes on from there.", more) : "");
}

}  // namespace ringlet
