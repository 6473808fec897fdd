#pragma once

#include <string>
#include <vector>

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/table/csv_reader.h"

namespace ringlet {

// Which columns of a table are read, and as what.
struct TableLayout {
  enum class Kind { number, text, unused };
  struct Column {
    std::string name;
    Kind kind = Kind::number;
    bool as_written = false;  // Whether --keep names it, so that no two spellings are one level.
  };

  std::vector<Column> inputs;
  Column target;  // Text in classification, even if the classes are numbered.
  bool log_target = false;
  std::optional<DecimalMark> decimal;

  bool is_classification() const { return target.kind == Kind::text; }
};

// From the flags, the first file's header, and all that the training files hold.
TableLayout find_layout(const std::vector<CsvText>& files, const DataOptions& options, Data& data);

// The one that a model was trained with, less the columns that are to be ignored.
TableLayout layout_of(const TableEncoding& encoding, bool is_classification, const DataOptions& options);

}  // namespace ringlet
