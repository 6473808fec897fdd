// The functions that device code calls in the driver: printf and the failure of an assert.
#include "tools/gpusim/instructions/decoder.h"
#include "tools/gpusim/machine/access.h"

namespace gpusim {
namespace {

// One thread's view of memory, by generic address.
struct Reader {
  Accessor who;
  int lane;

  template <class T>
  T value(uint64_t address) const {
    T result;
    read_bytes(who, lane, address, sizeof result, &result);
    return result;
  }

  // The next of several values that lie one after another, each aligned to its size.
  template <class T>
  T next(uint64_t& address) const {
    address = round_up(address, sizeof(T)) + sizeof(T);
    return value<T>(address - sizeof(T));
  }

  std::string string(uint64_t address) const {
    std::string text;
    while (const char c = value<char>(address++)) text += c;
    return text;
  }
};

// Prints one conversion such as "%8.3f" with the host's printf.
void print_conversion(const Reader& reader, std::string conversion, uint64_t& arguments) {
  for (size_t star; (star = conversion.find('*')) != std::string::npos;) {
    conversion.replace(star, 1, std::to_string(reader.next<int>(arguments)));
  }
  const char kind = conversion.back();
  const char* format = conversion.c_str();
  if (kind == '%') {
    std::putchar('%');
  } else if (kind == 's') {
    std::printf(format, reader.string(reader.next<uint64_t>(arguments)).c_str());
  } else if (std::string_view("aAeEfFgG").find(kind) != std::string_view::npos) {
    std::printf(format, reader.next<double>(arguments));
  } else if (kind == 'p' || conversion.find_first_of("lzjt") != std::string::npos) {
    std::printf(format, reader.next<uint64_t>(arguments));
  } else {
    std::printf(format, reader.next<int>(arguments));
  }
}

int print(const Reader& reader, const std::string& format, uint64_t arguments) {
  int count = 0;
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t end =
        format[at] == '%' ? format.find_first_not_of("0123456789.*+-# hlzjt", at + 1) : std::string::npos;
    if (end == std::string::npos ||
        std::string_view("%cdiouxXpsaAeEfFgG").find(format[end]) == std::string_view::npos) {
      std::putchar(format[at]);
      continue;
    }
    print_conversion(reader, format.substr(at, end + 1 - at), arguments);
    count += format[end] == '%' ? 0 : 1;
    at = end;
  }
  return count;
}

}  // namespace

bool decode_driver_call(Decoder& d) {
  if (d.opcode() != "call") return false;
  d.ignore({"uni"});
  const size_t name_at = d.operand(0).kind == Operand::list ? 1 : 0;
  const std::string_view name = d.operand(name_at).text;
  if (name != "vprintf" && name != "__assertfail") throw Unsupported("a call of {}", name);
  const uint64_t first = kLocalWindow + d.operand(name_at + 1).parts.at(0).symbol->offset;
  const uint64_t second = kLocalWindow + d.operand(name_at + 1).parts.at(1).symbol->offset;

  if (name == "__assertfail") {
    d.run([=](Warp& warp, const Instruction& in, Mask lanes) {
      const Reader reader{by_warp(warp, in), first_lane(lanes)};
      throw Fault(reader.lane, "assertion failed: {}", reader.string(reader.value<uint64_t>(first)));
    });
    return true;
  }
  const uint64_t result = d.operand(0).parts.at(0).symbol->offset;
  d.run([=](Warp& warp, const Instruction& in, Mask lanes) {
    Lanes<int> counts{};
    for (const int lane : each(lanes)) {
      const Reader reader{by_warp(warp, in), lane};
      counts[lane] = print(reader, reader.string(reader.value<uint64_t>(first)), reader.value<uint64_t>(second));
    }
    std::fflush(stdout);
    Lanes<uint64_t> addresses;
    addresses.fill(result);
    store(by_warp(warp, in), Space::local, addresses, lanes, sizeof(int), reinterpret_cast<uint8_t*>(counts.data()));
  });
  return true;
}

}  // namespace gpusim
