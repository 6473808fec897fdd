#include "train/run/fine_tuning.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/ranges.h>

#include <utility>

#include "engine/errors.h"
#include "io/model/file.h"
#include "train/record/text.h"
#include "train/run/network.h"

namespace ringlet {
namespace {

constexpr int64_t kColours = 3;
constexpr int64_t kImageNetClasses = 1000;

Problem with_classes(Problem problem, int64_t classes) {
  problem.classes = classes;
  return problem;
}

// The head is the parameters whose shapes follow the number of classes. These are their places.
std::vector<size_t> head_of(const Model& model, const Problem& problem) {
  const std::vector<Shape> own = file_shapes(model, problem);
  const std::vector<Shape> wider = file_shapes(model, with_classes(problem, problem.classes + 1));
  std::vector<size_t> head;
  for (size_t i = 0; i < own.size() && own.size() == wider.size() && !problem.is_regression(); ++i) {
    if (own[i] != wider[i]) head.push_back(i);
  }
  return head;
}

// Where the file does not show any, the problem's own: loading then says what does not fit.
int64_t classes_in(const std::string& file, const Model& model, const Problem& problem) {
  const std::vector<size_t> head = head_of(model, problem);
  const Shape stored = head.empty() ? Shape() : stored_shapes(file, *model.build(problem))[head.back()];
  return !stored.empty() && stored[0] >= 1 && stored[0] <= kMaxClasses ? stored[0] : problem.classes;
}

int64_t channels_in(const std::string& file, const Model& model, Problem problem) {
  const int64_t own = std::exchange(problem.channels, kColours);
  problem.classes = classes_in(file, model, problem);
  return stored_shapes(file, *model.build(problem)) == file_shapes(model, problem) ? kColours : own;
}

Normalization parse_normalization(const std::vector<std::string>& words) {
  const std::string text = absl::AsciiStrToLower(fmt::format("{}", fmt::join(words, ",")));
  if (text == "imagenet") return Normalization::imagenet();
  Normalization given;
  if (text == "none") return given;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_mean = 2 * i < words.size();
    float number = 0;
    const bool is_number = absl::SimpleAtof(words[i], &number);
    if (!is_number || number < (is_mean ? 0 : FLT_EPSILON) || !(number <= 1) ||
        (words.size() != 2 && words.size() != 2 * kColours)) {
      throw bad_input(
          "--normalize must be imagenet, none, MEAN,DEVIATION, or three means and three deviations, for pixels from 0 "
          "to 1; not \"{}\"",
          text);
    }
    (is_mean ? given.mean : given.deviation).push_back(number);
  }
  return given;
}

}  // namespace

Normalization normalization_for(const Flags& flags, const Model& model, const Problem& problem,
                                const std::optional<ModelDescription>& init) {
  if (problem.is_table()) return {};
  const bool is_grey_or_colour = problem.channels == 1 || problem.channels == kColours;
  if (!is_grey_or_colour && flags.normalize.empty()) return {};

  Normalization chosen = model.normalization;
  int64_t channels = chosen.mean.empty() ? problem.channels : std::ssize(chosen.mean);  // The network's.
  if (init) {
    chosen = init->problem.normalization;
    channels = chosen.mean.empty() ? init->problem.channels : std::ssize(chosen.mean);
  } else if (!flags.init.empty()) {
    channels = channels_in(flags.init, model, problem);
    if (classes_in(flags.init, model, problem) == kImageNetClasses) chosen = Normalization::imagenet();
    if (channels != std::ssize(chosen.mean)) chosen = {};
  }
  if (!flags.normalize.empty()) chosen = parse_normalization(flags.normalize);
  if (!is_grey_or_colour && !chosen.mean.empty())
    throw bad_input("--normalize is for grey or colour images, and these have {} channels", problem.channels);

  const bool adds_colour = problem.channels == 1 && channels == kColours;
  if (chosen.mean.empty() && adds_colour) chosen = {{0}, {1}};
  if (chosen.mean.size() == 1 && (adds_colour || problem.channels == kColours))
    return {std::vector(kColours, chosen.mean[0]), std::vector(kColours, chosen.deviation[0])};
  return chosen;
}

std::string load_init(const Flags& flags, const Model& model, const Problem& problem,
                      const std::vector<std::string>& class_names, const std::optional<ModelDescription>& init,
                      const Module& network) {
  const int64_t classes = classes_in(flags.init, model, problem);
  const std::vector<size_t> head = head_of(model, problem);
  const bool has_other_classes = classes != problem.classes || (init && init->class_names != class_names);
  if (!has_other_classes || head.empty() || head.size() == network.parameters().size()) {
    load_weights(flags.init, network);
    return "";
  }

  std::vector<Parameter*> body;
  std::vector<std::string> fresh;
  for (size_t i = 0; Parameter* parameter : network.parameters()) {
    if (std::ranges::count(head, i++) == 0) {
      body.push_back(parameter);
    } else if (parameter->spec.trained) {
      fresh.push_back(parameter->name);
    } else {
      throw bad_input("{} is frozen, but --init {} has it for other classes", parameter->name, flags.init);
    }
  }
  load_weights(flags.init, *build_network(model, with_classes(problem, classes)), body);
  return fmt::format("the head starts afresh ({}): the file's is for {} other classes", fmt::join(fresh, ", "),
                     with_commas(classes));
}

}  // namespace ringlet
