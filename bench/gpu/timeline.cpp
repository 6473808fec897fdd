// A library that the CUDA driver loads into a program, to record its kernels, copies and fills, those inside graphs
// included. bench/timeline.py uses it. Each goes to the file $RINGLET_TIMELINE as a line of start and end in
// nanoseconds, stream, blocks, threads and name, with tabs between them.
#include <cupti.h>
#include <cxxabi.h>
#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

namespace {

constexpr size_t kBufferBytes = 8 << 20;

std::FILE* trace = nullptr;

template <class Record>
void write(const Record& record, int blocks, int threads, std::string_view name) {
  fmt::print(trace, "{}\t{}\t{}\t{}\t{}\t{}\n", uint64_t{record.start}, uint64_t{record.end}, uint32_t{record.streamId},
             blocks, threads, name);
}

void write(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel10&>(record);
    const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(kernel.name, nullptr, nullptr, nullptr),
                                                           std::free);
    write(kernel, kernel.gridX * kernel.gridY * kernel.gridZ, kernel.blockX * kernel.blockY * kernel.blockZ,
          name ? name.get() : kernel.name);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    write(reinterpret_cast<const CUpti_ActivityMemcpy6&>(record), 0, 0, "copy");
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    write(reinterpret_cast<const CUpti_ActivityMemset4&>(record), 0, 0, "fill");
  }
}

void lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = new uint8_t[kBufferBytes];
  *size = kBufferBytes;
  *most_records = 0;  // As many as fit.
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t used) {
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
    write(*record);
  std::fflush(trace);
  delete[] buffer;
}

bool succeeded(CUptiResult result) {
  const char* reason = "an unknown error";
  cuptiGetResultString(result, &reason);
  if (result != CUPTI_SUCCESS) fmt::print(stderr, "CUPTI cannot record a timeline: {}\n", reason);
  return result == CUPTI_SUCCESS;
}

}  // namespace

// The driver calls this in the library that $CUDA_INJECTION64_PATH names. Returns 1 on success.
extern "C" int InitializeInjection() {
  const char* const path = std::getenv("RINGLET_TIMELINE");
  trace = path != nullptr ? std::fopen(path, "w") : nullptr;
  if (trace == nullptr || !succeeded(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer))) return 0;
  for (const auto kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
    if (!succeeded(cuptiActivityEnable(kind))) return 0;
  }
  std::atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
  return 1;
}
