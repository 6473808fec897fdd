#include "train/record/report/report.h"

#include <fmt/format.h>

#include "io/data/byte_store.h"
#include "io/output_file.h"
#include "train/record/report/record.h"
#include "train/record/report/sections.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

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

std::string subtitle(const RunRecord& run) {
  return fmt::format("Training report · {} · {} on the {}", run.status, counted(run.ranks, "rank"),
                     run.device == "cuda" ? "GPU" : "CPU");
}

std::string notice(const RunRecord& run) {
  if (run.status == "finished") return "";
  return html::block("notice", html::escaped(fmt::format("This run did not finish: it {} at step {}. {}", run.status,
                                                         with_commas(run.steps), run.error)));
}

std::string headline(const RunRecord& run) {
  std::vector<html::Row> figures;
  for (const auto& [split, score] : run.scores) {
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

std::string scores_section(const RunRecord& run, const Data& data) {
  if (run.scores.size() < 2) return "";  // The headline has it.
  html::Row header{"Split", "Samples", loss_name(data)};
  if (data.classes > 0) header.emplace_back("Accuracy");
  std::vector<html::Row> rows;
  std::string caption = "Scores at the end of the run.";
  for (const auto& [split, score] : run.scores) {
    rows.push_back({split, with_commas(score.count), html::number(score.loss)});
    if (data.classes > 0) rows.back().push_back(html::percent(score.accuracy, 2));
    if (split != "baseline") continue;
    caption += fmt::format(" The baseline ignores the inputs, and always predicts the {}.",
                           score.regression ? "mean" : "commonest class");
  }
  return html::section("Scores", html::figure(html::table(header, rows), caption));
}

std::vector<Series> series_of(const RunRecord& run, const std::string& metric) {
  std::vector<Series> series;
  if (!run.curves.contains(metric)) return series;
  for (const char* split : {"train", "validation", "test"}) {
    if (run.curves.at(metric).contains(split)) series.push_back({split, run.curves.at(metric).at(split)});
  }
  return series;
}

std::string curves_section(const RunRecord& run, const Data& data) {
  const bool regression = data.classes == 0;
  const std::string loss = line_chart(regression ? "mean squared error" : "loss",
                                      series_of(run, regression ? "mse" : "loss"), {.may_be_logarithmic = true});
  const std::string accuracy = line_chart("accuracy", series_of(run, "accuracy"));
  const std::string rate = line_chart("learning rate", series_of(run, "lr"), {.strip = !regression});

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

}  // namespace

bool is_report(const std::filesystem::path& path) {
  const std::string_view ending = kPage.substr(kPage.find("<footer>"));
  const InputFile file(path);
  std::string last(std::min(file.size(), std::ssize(ending)), '\0');
  file.read(file.size() - std::ssize(last), last.data(), std::ssize(last));
  return last == ending;
}

void write_report(const std::filesystem::path& path, const Report& report) {
  const RunRecord run(report.folder);
  const std::string body = notice(run) + headline(run) + scores_section(run, report.data) +
                           curves_section(run, report.data) + prediction_sections(report) +
                           first_layer_section(report) + data_section(report.data) +
                           html::section("Network", "<pre>" + html::escaped(report.layers) + "</pre>") +
                           html::section("Settings", html::block("facts", html::definitions(run.settings)));

  AtomicFile file(path);
  file.write(fmt::format(
      kPage, fmt::arg("title", html::escaped(run.model + " model on " + short_name(report.data.location))),
      fmt::arg("subtitle", html::escaped(subtitle(run))), fmt::arg("style", kStyle), fmt::arg("body", body)));
  file.commit();
}

}  // namespace ringlet
