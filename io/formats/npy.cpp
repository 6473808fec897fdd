#include "io/formats/npy.h"

#include <absl/strings/str_split.h>
#include <zip.h>

#include <regex>

#include "engine/errors.h"
#include "io/foreign.h"

namespace ringlet {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

Archive open_archive(const std::filesystem::path& file) {
  int code = 0;
  Archive archive(zip_open(file.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive) return archive;
  const std::string start = InputFile(file).start(kTellingBytes);
  if (start.starts_with("PK")) throw bad_input("{}: cut short or damaged; copy or download it again", file.string());
  throw bad_input("{}: not a NumPy file{}", file.string(), what_it_is_instead(start));
}

using Read = std::function<int64_t(char* to, int64_t bytes)>;  // The next of them, and how many there were.

Read reader_of(const NpyEntry& entry, zip_t* archive) {
  if (archive == nullptr) {
    return [file = std::make_shared<InputFile>(entry.file), offset = int64_t{0}](char* to, int64_t bytes) mutable {
      const int64_t got = file->read_some(offset, to, bytes);
      offset += got;
      return got;
    };
  }
  zip_file_t* const member = zip_fopen(archive, (entry.key + ".npy").c_str(), 0);
  if (member == nullptr) throw bad_input("{}: {}", entry.name(), zip_strerror(archive));
  return [name = entry.name(), file = std::shared_ptr<zip_file_t>(member, zip_fclose)](char* to, int64_t bytes) {
    const int64_t got = zip_fread(file.get(), to, bytes);
    if (got < 0) throw bad_input("{}: damaged ({}); copy or download it again", name, zip_file_strerror(file.get()));
    return got;
  };
}

// One array's bytes. It starts by reading the header.
class NpyStream {
 public:
  NpyStream(const NpyEntry& entry, zip_t* archive) : NpyStream(entry.name(), reader_of(entry, archive)) {}

  NpyStream(std::string name, Read source) : name_(std::move(name)), source_(std::move(source)) {
    constexpr int64_t kLongestHeader = 10'000;  // NumPy's own limit.
    const std::string start = take(std::ssize(kNpySignature) + 2);
    const Element length{'u', start[kNpySignature.size()] == 1 ? 2 : 4};
    const auto bytes = static_cast<int64_t>(length.number(take(length.bytes).data()));
    if (!start.starts_with(kNpySignature) || bytes > kLongestHeader) throw bad_input("{}: not a NumPy array", name_);
    header_ = take(bytes);
    std::erase(header_, ' ');
  }

  int64_t read(char* to, int64_t bytes) {
    const int64_t got = source_(to, bytes);
    offset_ += got;
    return got == 0 || got == bytes ? got : got + read(to + got, bytes - got);  // libzip checks the CRC at the end.
  }

  int64_t offset() const { return offset_; }
  bool in_fortran_order() const { return header_.find("'fortran_order':True") != std::string::npos; }

  Shape shape() const {
    static const std::regex kShape(R"('shape':\(((?:\d{1,15}L?(?:,|(?=\)))){0,8})\))");
    std::smatch parts;
    if (!std::regex_search(header_, parts, kShape)) throw bad_input("{}: its header is damaged", name_);
    Shape shape;
    for (const auto size : absl::StrSplit(parts.str(1), ',', absl::SkipEmpty()))
      shape.push_back(std::stoll(std::string(size)));
    return shape;
  }

  Element element() const {
    static const std::regex kType(R"('descr':'([<>|=])([ui][1248]|f[248]|b1|[US]\d{1,4})')");
    std::smatch parts;
    if (!std::regex_search(header_, parts, kType)) {
      throw bad_input(
          "{}: holds objects or records, not plain numbers or text; save it with astype(float) or "
          "astype(str)",
          name_);
    }
    const char kind = parts.str(2)[0];
    return {kind, std::stoll(parts.str(2).substr(1)) * (kind == 'U' ? 4 : 1), parts[1] == ">"};
  }

 private:
  std::string take(int64_t bytes) {
    std::string text(bytes, '\0');
    if (read(text.data(), bytes) < bytes) throw bad_input("{}: cut short within its header", name_);
    return text;
  }

  std::string name_;
  Read source_;
  int64_t offset_ = 0;
  std::string header_;
};

// In Fortran's order the first index runs fastest. A transposed array is saved so, and often a DataFrame's values.
void put_in_c_order(Array& array) {
  const Shape& shape = array.shape;
  const int64_t count = element_count(shape);
  ByteStore ordered;
  std::string element(array.element.bytes, '\0');
  array.bytes.map();
  for (int64_t to = 0; to < count; ++to) {
    int64_t from = 0;
    for (int64_t axis = std::ssize(shape) - 1, rest = to; axis >= 0; rest /= shape[axis--])
      from = from * shape[axis] + rest % shape[axis];
    array.bytes.read(from * array.element.bytes, element.data(), array.element.bytes);
    ordered.append(element);
  }
  array.bytes = std::move(ordered);
}

}  // namespace

std::vector<NpyEntry> npy_entries(const std::filesystem::path& file) {
  if (InputFile(file).start(std::ssize(kNpySignature)) == kNpySignature)
    return {{file, "", NpyStream({file}, nullptr).shape()}};
  const Archive archive = open_archive(file);
  std::vector<NpyEntry> entries;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* name = zip_get_name(archive.get(), i, 0);
    std::filesystem::path member = name != nullptr ? name : "";
    if (member.extension() != ".npy") continue;
    NpyEntry& entry = entries.emplace_back(NpyEntry{file, member.replace_extension().string()});
    entry.shape = NpyStream(entry, archive.get()).shape();
  }
  if (entries.empty()) throw bad_input("{}: holds no arrays", file.string());
  return entries;
}

Array read_npy(const NpyEntry& entry) {
  const Archive archive = entry.key.empty() ? Archive(nullptr, zip_discard) : open_archive(entry.file);
  NpyStream stream(entry, archive.get());
  Array array{entry.name(), entry.shape, stream.element()};
  if (archive) {
    array.read_from([&](char* to, int64_t bytes) { return stream.read(to, bytes); });
  } else {
    array.read_from(entry.file, stream.offset());
  }
  if (stream.in_fortran_order()) put_in_c_order(array);
  return array;
}

Array read_npy(const std::string& name, std::string_view bytes) {
  NpyStream stream(name, [&](char* to, int64_t wanted) {
    const size_t got = bytes.copy(to, wanted);
    bytes.remove_prefix(got);
    return static_cast<int64_t>(got);
  });
  Array array{name, stream.shape(), stream.element()};
  array.require_length(std::ssize(bytes));
  array.bytes.append(bytes);
  if (stream.in_fortran_order()) put_in_c_order(array);
  return array;
}

}  // namespace ringlet
