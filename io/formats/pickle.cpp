#include "io/formats/pickle.h"

#include <fstream>

#include "engine/errors.h"
#include "io/formats/array.h"

namespace ringlet {
namespace {

// What follows an opcode: so many bytes, which are to be skipped, a number, or the length of a text or of bytes.
struct Operand {
  enum class Is { skipped, number, text, bytes } is;
  int64_t bytes;
};

// The names are those of Python's pickletools.
std::optional<Operand> operand_of(char opcode) {
  using enum Operand::Is;
  switch (opcode) {
    case 'K': return Operand{number, 1};      // BININT1
    case 'M': return Operand{number, 2};      // BININT2
    case 'J': return Operand{number, 4};      // BININT
    case '\x8c': return Operand{text, 1};     // SHORT_BINUNICODE
    case 'X': return Operand{text, 4};        // BINUNICODE
    case 'U':                                 // SHORT_BINSTRING
    case 'C': return Operand{bytes, 1};       // SHORT_BINBYTES
    case 'T':                                 // BINSTRING
    case 'B': return Operand{bytes, 4};       // BINBYTES
    case '\x8e':                              // BINBYTES8
    case '\x96': return Operand{bytes, 8};    // BYTEARRAY8
    case '\x80':                              // PROTO
    case 'q':                                 // BINPUT
    case 'h': return Operand{skipped, 1};     // BINGET
    case 'r':                                 // LONG_BINPUT
    case 'j': return Operand{skipped, 4};     // LONG_BINGET
    case '\x95': return Operand{skipped, 8};  // FRAME
    default: break;
  }
  constexpr std::string_view kBuildersAndConstants = "})NRbstu\x85\x86\x87\x88\x89\x93\x94";
  if (kBuildersAndConstants.find(opcode) == std::string_view::npos) return std::nullopt;
  return Operand{skipped, 0};
}

}  // namespace

Pickle scan_pickle(const std::filesystem::path& path) {
  constexpr int64_t kLongestKept = 1024;
  const int64_t size = InputFile(path).size();
  std::ifstream file(path, std::ios::binary);
  Pickle pickle;
  std::vector<std::string> values;  // Since the last mark or list.
  std::string key;
  const auto take = [&](int64_t bytes) {
    std::string text(bytes, '\0');
    if (!file.read(text.data(), bytes)) throw bad_input("{}: cut short; copy or download it again", path.string());
    return text;
  };

  for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0]) {
    if (opcode == ']' || opcode == '(') {  // EMPTY_LIST, MARK
      if (opcode == ']') key = values.empty() ? "" : values.back();
      values.clear();
    } else if (opcode == 'e' || opcode == 'a') {  // APPENDS, APPEND
      for (std::string& value : values) pickle.lists[key].push_back(std::move(value));
      values.clear();
    } else if (opcode == 'c') {  // GLOBAL: two lines that name a function.
      file.ignore(kLongestKept, '\n').ignore(kLongestKept, '\n');
    } else if (const std::optional<Operand> operand = operand_of(opcode); !operand) {
      throw bad_input("{}: not a pickle of lists and an array, as CIFAR's are: it has the opcode {:#04x}",
                      path.string(), static_cast<uint8_t>(opcode));
    } else if (const std::string stored = take(operand->bytes); operand->is == Operand::Is::number) {
      values.push_back(Element{opcode == 'J' ? 'i' : 'u', operand->bytes}.text(stored.data()));
    } else if (operand->is != Operand::Is::skipped) {
      const auto length =
          static_cast<int64_t>(std::min<double>(Element{'u', operand->bytes}.number(stored.data()), size));
      const int64_t at = file.tellg();
      if (operand->is == Operand::Is::bytes && length > pickle.longest_bytes.size())
        pickle.longest_bytes = {at, at + length};
      values.push_back(take(std::min(length, kLongestKept)));
      if (length > kLongestKept) file.seekg(at + length);
    }
  }
  return pickle;
}

}  // namespace ringlet
