// Parquet is known only to be refused by name: a reader would bring a library larger than the rest of Ringlet.
#include "engine/errors.h"
#include "io/formats/format.h"

namespace ringlet {
namespace {

template <class... Unused>
Data refuse_parquet(Listing& listing, const DataOptions& /*options*/, Unused&... /*labels*/) {
  throw bad_input(
      "{}: Ringlet does not read Parquet; the recipe under \"Parquet\" in docs/data.md turns images into .npz, and a "
      "table into CSV",
      listing.files.front().string());
}

}  // namespace

const Format kParquetFormat{
    .name = "Parquet",
    .has_name = [](const std::filesystem::path& file) { return is_called(file, "*.@(parquet|parq|pq)"); },
    .has_start = [](std::string_view start) { return start.starts_with("PAR1\x15"); },
    .load_images = refuse_parquet<Labels>,
    .load_table = refuse_parquet<>};

}  // namespace ringlet
