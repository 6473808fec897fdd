#include "engine/pool.h"
#include "kernels/backend.h"

#include <utility>

namespace ringlet {

Pool::~Pool() {
  for (const auto& [bytes, blocks] : idle_) {
    for (void* block : blocks) backend_->release(block);
  }
  if (workspace_ != nullptr) backend_->release(workspace_);
}

DType Pool::storage() const { return backend_->storage(); }

void* Pool::stream() const { return backend_->stream(); }

std::shared_ptr<void> Pool::take(int64_t bytes) {
  if (bytes == 0) return nullptr;
  std::vector<void*>& idle = idle_[bytes];
  if (idle.empty()) {
    idle.push_back(backend_->allocate(bytes));
    reserved_bytes_ += bytes;
  }
  void* block = idle.back();
  idle.pop_back();
  return {block, [pool = shared_from_this(), &idle](void* returned) { idle.push_back(returned); }};
}

void* Pool::workspace(int64_t bytes) {
  if (bytes <= workspace_bytes_) return workspace_;
  void* outgrown = std::exchange(workspace_, backend_->allocate(bytes));
  reserved_bytes_ += bytes - std::exchange(workspace_bytes_, bytes);
  if (outgrown != nullptr) {
    backend_->synchronize();  // A kernel may still be using it.
    backend_->release(outgrown);
  }
  return workspace_;
}

}  // namespace ringlet
