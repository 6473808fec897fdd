#include "io/table/csv_files.h"

#include <algorithm>

#include "engine/errors.h"
#include "io/table/cells.h"

namespace ringlet {

std::vector<CsvFile> csv_files(const SplitFiles& files, Purpose purpose) {
  std::vector<CsvFile> all;
  all.reserve(files.train.size() + files.validation.size() + files.test.size());
  for (const auto& path : files.train) all.push_back({path, &Data::train});
  for (const auto& path : files.validation) all.push_back({path, &Data::validation});
  for (const auto& path : files.test) all.push_back({path, &Data::test});
  if (all.empty()) throw bad_input("{}: has no CSV files", files.location);

  const auto is_submission = [](const CsvFile& file) {
    const std::string name = name_key(file.path.filename().string());
    return name.starts_with("samplesubmission") || name.ends_with("submission.csv");
  };
  if (!std::ranges::all_of(all, is_submission)) std::erase_if(all, is_submission);
  if (purpose == Purpose::prediction) {
    for (CsvFile& file : all) file.split = &Data::unlabelled;
  }
  return all;
}

void set_aside(CsvFile& file, Data& data) {
  if (file.split == &Data::unlabelled) return;
  file.split = &Data::unlabelled;
  data.notes.push_back(
      fmt::format("{} has no labels, so it is only for `ringlet predict`", file.path.filename().string()));
}

bool can_serve(const std::vector<CsvFile>& files, Purpose purpose) {
  return purpose == Purpose::prediction || std::ranges::any_of(files, [&](const CsvFile& file) {
           return purpose == Purpose::training ? file.split == &Data::train : file.split != &Data::unlabelled;
         });
}

}  // namespace ringlet
