#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "train/record/report/chart.h"
#include "train/record/report/html.h"
#include "train/step/score.h"

namespace ringlet {

// What a run folder's summary.json and metrics.jsonl say. The latter covers every start of a resumed run.
struct RunRecord {
  explicit RunRecord(const std::filesystem::path& folder);

  std::string status;
  std::string error;
  std::string model;
  std::string device;
  int64_t ranks = 0;
  int64_t steps = 0;
  int64_t parameters = 0;
  double samples_per_second = 0;
  std::vector<html::Row> settings;                    // Names and values.
  std::vector<std::pair<std::string, Score>> scores;  // By split, the most telling last; then any "baseline".

  // By metric, then by split: curves["loss"]["train"].
  std::map<std::string, std::map<std::string, std::vector<Point>>> curves;
};

}  // namespace ringlet
