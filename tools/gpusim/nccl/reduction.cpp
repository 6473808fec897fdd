#include "tools/gpusim/nccl/reduction.h"

#include <algorithm>

#include "tools/gpusim/instructions/floating.h"

namespace gpusim {
namespace {

template <class T>
struct Plain {
  static T widen(T value) { return value; }
  static T narrow(T value) { return value; }
};

template <class T, class Format = Plain<T>>
void reduce_as(void* arrays, int parts, size_t count, ncclRedOp_t op) {
  T* total = static_cast<T*>(arrays);
  for (int part = 1; part < parts; ++part) {
    for (size_t index = 0; index < count; ++index) {
      const auto a = Format::widen(total[index]);
      const auto b = Format::widen(total[part * count + index]);
      auto result = op == ncclProd ? a * b : a + b;
      if (op == ncclMin || op == ncclMax) result = (op == ncclMin) == (a < b) ? +a : +b;
      if (op == ncclAvg && part == parts - 1) result /= parts;
      total[index] = Format::narrow(result);
    }
  }
}

}  // namespace

void reduce(void* arrays, int parts, size_t count, ncclDataType_t type, ncclRedOp_t op) {
  constexpr std::array kByType{reduce_as<int8_t>,        reduce_as<uint8_t>, reduce_as<int32_t>,
                               reduce_as<uint32_t>,      reduce_as<int64_t>, reduce_as<uint64_t>,
                               reduce_as<uint16_t, F16>, reduce_as<float>,   reduce_as<double>,
                               reduce_as<uint16_t, Bf16>};
  kByType[type](arrays, parts, count, op);
}

}  // namespace gpusim
