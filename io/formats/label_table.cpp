#include "io/formats/label_table.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "io/cells.h"
#include "io/formats/format.h"
#include "io/table/header.h"
#include "io/unicode.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

// "train/007.png", "007" and "7" are all "7".
std::string photo_key(const fs::path& file) {
  std::string key = composed((kImageFormat.has_name(file) ? file.stem() : file.filename()).string());
  if (std::ranges::all_of(key, absl::ascii_isdigit)) key.erase(0, std::min(key.find_first_not_of('0'), key.size() - 1));
  return key;
}

// Finds the photo that a cell names.
class PhotoIndex {
 public:
  void add(Photo& photo) {
    const std::string key = photo_key(*photo.file);
    for (const std::string& name : {key, within(photo.part.value_or(Part::train)) + key, with_folder(*photo.file)}) {
      const auto [entry, is_new] = photos_.try_emplace(name, &photo);
      if (!is_new) entry->second = nullptr;
      names_repeat_ = names_repeat_ || !is_new;
    }
  }

  // Where names repeat, as in train/1.png and test/1.png, a table speaks only of its own split.
  Photo* find(std::string cell, Part part) const {
    std::ranges::replace(cell, '\\', '/');
    for (const std::string& name : {with_folder(cell), (names_repeat_ ? within(part) : "") + photo_key(cell)}) {
      if (const auto found = photos_.find(name); found != photos_.end() && found->second != nullptr)
        return found->second;
    }
    return nullptr;
  }

 private:
  static std::string within(Part part) { return fmt::format("/{}/", static_cast<int>(part)); }
  static std::string with_folder(const fs::path& file) {
    return composed(file.parent_path().filename().string()) + "/" + photo_key(file);
  }

  std::unordered_map<std::string, Photo*> photos_;  // Null for a name that several have.
  bool names_repeat_ = false;
};

struct LabelTable {
  fs::path file;
  std::optional<Part> part;
  std::optional<Header> header;
  std::vector<std::vector<std::string>> rows;
  std::vector<int64_t> lines;
  size_t ids = 0;    // The column that names the photos,
  size_t named = 0;  // and how many it names.

  Photo* photo_in(size_t row, size_t column, const PhotoIndex& index) const {
    return index.find(rows[row][column], part.value_or(Part::train));
  }
  Error error(size_t row, std::string_view problem) const {
    return bad_input("{}:{}: {}", file.string(), lines[row], problem);
  }
};

// The column that names the most photos. Of equals it takes one of file names, and otherwise one called an id.
void find_ids(LabelTable& table, const Header& first_row, const PhotoIndex& index) {
  std::tuple<size_t, bool, bool> best;
  for (size_t column = 0; column < first_row.names().size(); ++column) {
    if (is_unnamed(first_row.names()[column])) continue;
    std::set<const Photo*> photos{nullptr};
    for (size_t row = 0; row < table.rows.size(); ++row) photos.insert(table.photo_in(row, column, index));
    const std::tuple score{photos.size() - 1, kImageFormat.has_name(table.rows.back()[column]),
                           name_key(first_row.names()[column]).ends_with("id")};
    if (score > best) std::tie(best, table.ids, table.named) = std::tuple(score, column, photos.size() - 1);
  }
}

// Nothing if it is some other text, of which most rows name no photo. Only then is a fault in it no error.
std::optional<LabelTable> read_label_table(const fs::path& file, const Listing& listing, const PhotoIndex& index) {
  constexpr int64_t kMostColumns = 256;  // A wider one holds pixels or features.
  LabelTable table{file, part_of(file, listing.root)};
  std::exception_ptr fault;
  try {
    CsvReader reader(file);
    if (reader.columns() > kMostColumns) return std::nullopt;
    table.header.emplace(reader);
    do {
      table.rows.emplace_back(reader.cells().begin(), reader.cells().end());
      table.lines.push_back(reader.line());
    } while (table.header->next_row(reader));
  } catch (const Error&) {
    fault = std::current_exception();
  }
  if (table.header) find_ids(table, *table.header, index);
  if (table.named == 0 || 2 * table.named < table.rows.size()) return std::nullopt;
  if (fault) std::rethrow_exception(fault);
  const bool starts_with_data =
      table.photo_in(0, table.ids, index) != nullptr || absl::ascii_isdigit(table.rows[0][table.ids][0]);
  if (starts_with_data) table.header.reset();
  return table;
}

std::optional<size_t> split_column(const LabelTable& table) {
  const auto column = std::ranges::find_if(table.rows[0], names_a_split_column);
  return table.header && column != table.rows[0].end() ? std::optional(column - table.rows[0].begin()) : std::nullopt;
}

// `name` is the column's, if the user or an earlier table has settled it. A table of only ids has none.
std::optional<size_t> label_column(const LabelTable& table, std::string& name) {
  std::vector<size_t> others;
  for (size_t column = 0; column < table.rows[0].size(); ++column) {
    if (column != table.ids && column != split_column(table) && !is_unnamed(table.rows[0][column]))
      others.push_back(column);
  }
  if (others.empty()) return std::nullopt;
  if (!table.header) return others.front();
  std::optional<size_t> column = table.header->find_labels(name);
  if (!column && name.empty() && others.size() == 1) column = others.front();
  if (!column && (name.empty() || table.part.value_or(Part::train) == Part::train)) {
    throw table.header->error("name the column that has the images' labels with --label-feature; the columns are " +
                              in_quotes(table.header->names()));
  }
  if (column) name = table.rows[0][*column];
  return column;
}

// Returns whether the table had labels.
bool apply_table(const LabelTable& table, const PhotoIndex& index, std::string& name, std::set<const Photo*>& placed) {
  const std::optional<size_t> labels = label_column(table, name);
  const std::optional<size_t> splits = split_column(table);
  for (size_t row = table.header ? 1 : 0; row < table.rows.size(); ++row) {
    const std::vector<std::string>& cells = table.rows[row];
    Photo* photo = table.photo_in(row, table.ids, index);
    if (photo == nullptr)
      throw table.error(row, fmt::format("no image, or more than one, is called {}", in_quotes(cells[table.ids])));
    const std::optional<Part> part = splits ? part_in_cell(cells[*splits]) : table.part;
    if (splits && !part) throw table.error(row, in_quotes(cells[*splits]) + " is not the name of a split");
    if (part && !placed.insert(photo).second && photo->part != part)
      throw table.error(row, photo->file->string() + " is in another split too");
    if (part) photo->part = part;
    if (!labels || cells[*labels].empty()) continue;
    if (!photo->label.empty() && photo->label != cells[*labels])
      throw table.error(row, fmt::format("{} has the label {} too", photo->file->string(), in_quotes(photo->label)));
    photo->label = cells[*labels];
  }
  return labels.has_value();
}

// Folders such as part_1 and part_2 are no classes if a table has different labels within one.
void require_folders_to_agree(std::vector<Photo>& photos, const Paths& tables, const Listing& listing) {
  std::optional<PhotoIndex> index;
  for (const fs::path& file : tables) {
    std::optional<int64_t> column;
    try {
      column = Header(CsvReader(file)).find_labels("");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is no table.
    }
    if (!column) continue;
    if (!index) {
      index.emplace();
      for (Photo& photo : photos) index->add(photo);
    }
    const std::optional<LabelTable> table = read_label_table(file, listing, *index);
    std::map<std::string, std::string> by_folder;
    for (size_t row = 1; table && row < table->rows.size(); ++row) {
      const Photo* photo = table->photo_in(row, table->ids, *index);
      const std::string& label = table->rows[row][*column];
      if (photo == nullptr || photo->label.empty() || by_folder.try_emplace(photo->label, label).first->second == label)
        continue;
      throw table->error(
          row, fmt::format("the images in the folder {} have different labels here; to go by this table, give "
                           "--label-feature {}, and to go by the folders, move it away",
                           in_quotes(photo->label), in_quotes(table->rows[0][*column])));
    }
  }
}

}  // namespace

std::string label_from_tables(std::vector<Photo>& photos, const Paths& tables, const std::string& column,
                              Listing& listing) {
  if (tables.empty()) return "";
  const bool by_folders = column.empty() && std::ranges::any_of(photos, [](const Photo& photo) {
                            return photo.part.value_or(Part::train) == Part::train && !photo.label.empty();
                          });
  if (by_folders) require_folders_to_agree(photos, tables, listing);
  PhotoIndex index;
  for (Photo& photo : photos) {
    if (!column.empty()) photo.label.clear();
    if (photo.label.empty()) index.add(photo);
  }

  // Those for training come first. Of those that are named for no split, only the fullest can be the labels.
  std::vector<LabelTable> found;
  for (const fs::path& file : tables) {
    if (by_folders && part_of(file, listing.root).value_or(Part::train) == Part::train) continue;
    if (std::optional<LabelTable> table = read_label_table(file, listing, index)) found.push_back(std::move(*table));
  }
  std::ranges::sort(found, {}, [](const LabelTable& table) {
    return std::tuple(table.part.value_or(Part::train), !table.part, -static_cast<int64_t>(table.named), table.file);
  });

  std::string name = column;
  std::string source;
  std::set<const Photo*> placed;
  for (const LabelTable& table : found) {
    if (!table.part && !source.empty()) continue;
    listing.others.erase(table.file);
    if (apply_table(table, index, name, placed) && source.empty())
      source = (table.header ? "column " + in_quotes(name) + " of " : "") + table.file.string();
  }
  return source;
}

}  // namespace ringlet
