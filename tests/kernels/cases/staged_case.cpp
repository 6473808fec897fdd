#include "tests/kernels/cases/staged_case.h"

#include <fmt/format.h>

namespace ringlet::cases {
namespace {

constexpr int64_t kGuardBytes = 4 * kAlignment;

// Signalling NaNs: reading one spoils a result, and adding to one changes its bits.
const std::vector<uint32_t> kGuard(kGuardBytes / sizeof(uint32_t), 0x7FA5A5A5);

}  // namespace

Buffer::Buffer(Backend& backend, int64_t bytes, Memory memory)
    : backend_(backend),
      bytes_(bytes),
      guard_(memory == Memory::guarded ? kGuardBytes : 0),
      base_(static_cast<std::byte*>(backend.allocate(bytes + 2 * guard_))) {
  if (guard_ == 0) return;
  backend_.upload(kGuard.data(), base_, guard_);
  backend_.upload(kGuard.data(), base_ + guard_ + bytes_, guard_);
}

void Buffer::write(const Bytes& bytes) const { backend_.upload(bytes.data(), data(), bytes_); }

void Buffer::poison() const { write(Bytes(bytes_, kPoison)); }

Bytes Buffer::read() const {
  Bytes bytes(bytes_);
  backend_.download(data(), bytes.data(), bytes_);
  return bytes;
}

bool Buffer::guards_intact() const {
  if (guard_ == 0) return true;
  std::vector<uint32_t> before(kGuard.size());
  std::vector<uint32_t> after(kGuard.size());
  backend_.download(base_, before.data(), guard_);
  backend_.download(base_ + guard_ + bytes_, after.data(), guard_);
  return before == kGuard && after == kGuard;
}

StagedCase::StagedCase(Backend& backend, const Case& test, const Contents& start, Memory memory)
    : backend_(backend), test_(test) {
  const bool poisons = memory == Memory::guarded;
  for (const Operand& operand : test.operands) {
    const Buffer& buffer = add_buffer(operand.name, operand.shape.bytes(), memory);
    if (operand.fill || poisons) buffer.write(start.at(operand.name));
    View view = operand.shape;
    view.data = buffer.data();
    arguments_.slots[operand.name] = {view, operand.mode};
  }
  for (const auto& [input, output] : test.aliases) arguments_.slots[input] = arguments_.slots.at(output);

  const ConvBytes scratch = test.scratch ? test.scratch(backend) : ConvBytes{};
  const auto add_scratch = [&](const std::string& name, int64_t bytes) -> void* {
    if (bytes == 0) return nullptr;
    const Buffer& buffer = add_buffer(name, bytes, memory);
    if (poisons) buffer.poison();
    return buffer.data();
  };
  arguments_.workspace = add_scratch("workspace", scratch.workspace);
  arguments_.saved = add_scratch("saved", scratch.saved);

  if (!test.prepare) return;
  test.prepare(backend, arguments_);
  // Only `saved` lasts from forward to backward.
  if (poisons && scratch.workspace > 0) buffers_.at("workspace").poison();
}

const Buffer& StagedCase::add_buffer(const std::string& name, int64_t bytes, Memory memory) {
  return buffers_.try_emplace(name, backend_, bytes, memory).first->second;
}

Contents StagedCase::contents() const {
  backend_.synchronize();
  for (const auto& [name, buffer] : buffers_) {
    if (!buffer.guards_intact()) throw Error(fmt::format("{}: wrote outside {}", test_.name(), name));
  }
  Contents contents;
  for (const Operand& operand : test_.operands) contents[operand.name] = buffers_.at(operand.name).read();
  return contents;
}

Contents run(Backend& backend, const Case& test, const Contents& start, Memory memory) {
  const StagedCase staged(backend, test, start, memory);
  staged.call();
  return staged.contents();
}

}  // namespace ringlet::cases
