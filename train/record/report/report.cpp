#include "train/record/report/report.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "io/data/byte_store.h"
#include "io/output_file.h"
#include "train/record/report/chart.h"
#include "train/record/report/html.h"
#include "train/record/report/sections.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

using Json = nlohmann::ordered_json;
using Curves = std::map<std::string, std::vector<Series>>;  // By metric.

constexpr std::string_view kPage =
#include "record/report/page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "record/report/page.css.inc"
    ;

// "mnist", of "data/mnist/"; "flowers", of "flowers/*.tfrec".
std::string short_name(const std::filesystem::path& location) {
  std::string name = location.string();
  for (const std::filesystem::path& part : std::filesystem::absolute(location).lexically_normal()) {
    if (!part.empty() && part.string().find_first_of("*?") == std::string::npos) name = part.string();
  }
  return name;
}

std::string subtitle(const Report& report) {
  return fmt::format("Training report · {} · {} on the {}", report.summary.status,
                     counted(report.run.group->size(), "rank"), report.run.placement.on_gpu() ? "GPU" : "CPU");
}

// The most telling last, but for the baseline.
std::vector<std::pair<std::string, Score>> scores_in(const RunSummary& run) {
  std::vector<std::pair<std::string, Score>> scores;
  for (const auto& [name, score] : {std::pair{"train", run.train},
                                    {"validation", run.validation},
                                    {"test", run.test},
                                    {"baseline", run.baseline}}) {
    if (score) scores.emplace_back(name, *score);
  }
  return scores;
}

std::string notice(const RunSummary& run) {
  if (run.status == "finished") return "";
  return html::block("notice", html::escaped(fmt::format("This run did not finish: it {} at step {}. {}", run.status,
                                                         with_commas(run.steps), run.error)));
}

std::string headline(const RunSummary& run) {
  std::vector<html::Row> figures;
  for (const auto& [split, score] : scores_in(run)) {
    if (split == "baseline") continue;
    figures = {{split + (score.regression ? " mean squared error" : " loss"), html::number(score.loss)}};
    if (!score.regression) figures.insert(figures.begin(), {split + " accuracy", html::percent(score.accuracy, 2)});
  }
  figures.push_back({"parameters", with_commas(run.parameters)});
  figures.push_back({"steps", with_commas(run.steps)});
  if (run.samples_per_second > 0) figures.push_back({"samples a second", html::number(run.samples_per_second)});
  return html::block("headline", html::definitions(figures));
}

std::string loss_name(const Data& data) {
  if (data.classes > 0 || !data.table) return "Cross-entropy loss";
  return data.table->log_target ? "Mean squared error of the logarithm" : "Mean squared error";
}

std::string scores_section(const RunSummary& run, const Data& data) {
  if (scores_in(run).size() < 2 && (run.best.step == 0 || run.best.step == run.steps))
    return "";  // The headline has it.
  html::Row header{"Split", "Samples", loss_name(data)};
  if (data.classes > 0) header.emplace_back("Accuracy");
  std::vector<html::Row> rows;
  std::string caption = "Scores at the end of the run.";
  for (const auto& [split, score] : scores_in(run)) {
    rows.push_back({split, with_commas(score.count), html::number(score.loss)});
    if (data.classes > 0) rows.back().push_back(html::percent(score.accuracy, 2));
    if (split != "baseline") continue;
    caption += fmt::format(" The baseline ignores the inputs, and always predicts the {}.",
                           score.regression ? "mean" : "commonest class");
  }
  if (run.best.step > 0 && run.best.step < run.steps) {
    caption += fmt::format(" The validation loss was lowest after step {}, at {}.", with_commas(run.best.step),
                           html::number(run.best.loss));
  }
  return html::section("Scores", html::figure(html::table(header, rows), caption));
}

// From metrics.jsonl, which covers every start of a resumed run. JSON has null where a number was not finite.
Curves read_curves(const std::filesystem::path& file) {
  Curves curves;
  for (const char* metric : {"loss", "mse", "accuracy", "lr"}) curves[metric] = {{"train"}, {"validation"}, {"test"}};
  std::ifstream lines(file);
  if (!lines) throw failure("cannot read {} for the report", file.string());
  for (std::string text; std::getline(lines, text);) {
    const Json line = Json::parse(text, nullptr, false);  // A kill may have cut it short.
    for (auto& [metric, splits] : curves) {
      if (!line.contains(metric) || !line.at(metric).is_number()) continue;
      for (auto& [split, points] : splits) {
        if (line.at("split") == split) points.push_back({line.at("step"), line.at(metric)});
      }
    }
  }
  return curves;
}

std::string curves_section(const Curves& curves, const Data& data) {
  const bool regression = data.classes == 0;
  const std::string loss = line_chart(regression ? "mean squared error" : "loss",
                                      curves.at(regression ? "mse" : "loss"), {.may_be_logarithmic = true});
  const std::string accuracy = line_chart("accuracy", curves.at("accuracy"));
  const std::string rate = line_chart("learning rate", curves.at("lr"), {.strip = !regression});

  const std::string first =
      html::figure(loss, loss_name(data) + ". A training point is the mean over the batches since the point before.");
  const std::string second = html::figure(accuracy, "The share of samples classified correctly.");
  const std::string last = html::figure(rate, "The learning rate.");
  return html::section("Training curves", regression ? html::block("columns", first + last)
                                                     : html::block("columns", first + second) + last);
}

std::string prediction_sections(const Report& report) {
  if (report.predictions.empty()) return "";
  if (report.data.classes == 0) return regression_section(report);
  return confusion_section(report) + example_sections(report);
}

std::string data_section(const Data& data) {
  std::vector<html::Row> facts{{"source", data.location}, {"format", data.format}};
  if (!data.label_field.empty()) facts.push_back({"labels", data.label_field});
  if (data.table) {
    facts.push_back({"inputs", fmt::format("{} from {} columns", data.table->features(), data.table->columns.size())});
  } else {
    facts.push_back({"images", fmt::format("{}×{}×{}", data.height, data.width, data.channels)});
  }
  for (const auto& [name, split] :
       {std::pair{"train", &data.train}, {"validation", &data.validation}, {"test", &data.test}}) {
    if (!split->empty()) facts.push_back({name, with_commas(split->size()) + " samples"});
  }
  std::string warnings;
  for (const std::string& warning : data.warnings) warnings += html::block("notice", html::escaped(warning));
  return html::section("Data", html::block("facts", html::definitions(facts)) + warnings);
}

std::string text_of(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value ? "yes" : "no";
  if (!value.is_array()) return value.dump();
  return absl::StrJoin(value, ", ", [](std::string* list, const Json& item) { *list += text_of(item); });
}

std::string settings_section(const RunIdentity& identity) {
  std::vector<html::Row> facts;
  const Json settings = Json::parse(identity.settings);
  for (const auto& [name, value] : settings.items()) {
    if (!value.empty()) facts.push_back({name, text_of(value)});
  }
  for (const std::string& change : identity.changes) facts.push_back({"changed", change});
  return html::section("Settings", html::block("facts", html::definitions(facts)));
}

}  // namespace

bool is_report(const std::filesystem::path& path) {
  const std::string_view ending = kPage.substr(kPage.find("<footer>"));
  const InputFile file(path);
  std::string last(std::min(file.size(), std::ssize(ending)), '\0');
  file.read(file.size() - std::ssize(last), last.data(), std::ssize(last));
  return last == ending;
}

void write_report(const Report& report) {
  const RunSummary& run = report.summary;
  const RunFolder& folder = *report.run.folder;
  const std::string body = notice(run) + headline(run) + scores_section(run, report.data) +
                           curves_section(read_curves(folder.path() / kMetricsFile), report.data) +
                           prediction_sections(report) + first_layer_section(report) + data_section(report.data) +
                           html::section("Network", "<pre>" + html::escaped(report.layers) + "</pre>") +
                           settings_section(report.run.resume.identity);

  AtomicFile file(folder.report_path());
  file.write(fmt::format(
      kPage, fmt::arg("title", html::escaped(report.run.flags.model + " model on " + short_name(report.data.location))),
      fmt::arg("subtitle", html::escaped(subtitle(report))), fmt::arg("style", kStyle), fmt::arg("body", body)));
  file.commit();
}

}  // namespace ringlet
