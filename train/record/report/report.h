#pragma once

#include "train/run/setup.h"
#include "train/run/summary.h"
#include "train/step/prediction.h"

namespace ringlet {

struct Report {
  const RunSetup& run;  // Its metrics.jsonl must be up to date.
  const RunSummary& summary;
  const Data& data;
  const Module& network;  // Parameter::value must be gathered.
  std::string layers;     // The layer table.

  std::string split_name;
  Split split;
  std::vector<Prediction> predictions;  // Of the split's rows; none if it was not scored.
};

// Writes one page of results that needs no other file, no network and no script.
void write_report(const Report& report);

// Whether write_report() wrote this file, as its footer shows.
bool is_report(const std::filesystem::path& path);

}  // namespace ringlet
