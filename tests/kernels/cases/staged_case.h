#pragma once

#include <map>
#include <string>

#include "tests/kernels/cases/case.h"

namespace ringlet::cases {

enum class Memory {
  guarded,  // Guard values round every buffer, and NaN in outputs and scratch memory.
  bare,     // Exact sizes and nothing initialised but the inputs, so that gpusim and sanitizers see every stray read.
};

// Bytes in a back end's memory.
class Buffer {
 public:
  Buffer(Backend& backend, int64_t bytes, Memory memory);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { backend_.release(base_); }

  void* data() const { return base_ + guard_; }
  void write(const Bytes& bytes) const;
  void poison() const;
  Bytes read() const;
  bool guards_intact() const;

 private:
  Backend& backend_;
  int64_t bytes_;
  int64_t guard_;
  std::byte* base_;
};

// A case with its operands in a back end's memory and its `prepare` done. The case must outlive it.
class StagedCase {
 public:
  StagedCase(Backend& backend, const Case& test, const Contents& start, Memory memory);

  const Arguments& arguments() const { return arguments_; }
  void call() const { test_.call(backend_, arguments_); }

  // Waits for the kernel. Throws if it wrote outside a buffer.
  Contents contents() const;

 private:
  const Buffer& add_buffer(const std::string& name, int64_t bytes, Memory memory);

  Backend& backend_;
  const Case& test_;
  std::map<std::string, Buffer> buffers_;
  Arguments arguments_;
};

// The operands after one call.
Contents run(Backend& backend, const Case& test, const Contents& start, Memory memory = Memory::guarded);

}  // namespace ringlet::cases
