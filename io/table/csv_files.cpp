#include "io/table/csv_files.h"

namespace ringlet {

std::vector<CsvFile> csv_files(const SplitFiles& files) {
  std::vector<CsvFile> all;
  all.reserve(files.files.size());
  for (const auto& [path, part] : files.files) all.push_back({csv_text(path), split_for(part)});
  return all;
}

void set_aside(CsvFile& file, Data& data) {
  if (file.split == &Data::unlabelled) return;
  file.split = &Data::unlabelled;
  data.notes.push_back(fmt::format("{} has no labels, so it is only for `ringlet predict`",
                                   std::filesystem::path(file.text.name).filename().string()));
}

}  // namespace ringlet
