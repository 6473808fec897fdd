#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/data/dataset.h"
#include "io/data/options.h"

namespace ringlet {

// Which columns of a table are read, and as what.
struct TableLayout {
  enum class Kind { number, text, unused };
  struct Column {
    std::string name;
    Kind kind = Kind::number;
  };

  std::vector<Column> inputs;
  Column target;  // Text in classification, even if the classes are numbered.
  bool log_target = false;

  bool is_classification() const { return target.kind == Kind::text; }
};

// From the flags, the first file's header, and what the first rows hold.
TableLayout find_layout(const std::vector<std::filesystem::path>& files, const DataOptions& options, Data& data);

// The one that a model was trained with.
TableLayout layout_of(const TableEncoding& encoding, bool is_classification);

}  // namespace ringlet
