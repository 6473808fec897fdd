#include "kernels/reference/backend.h"

namespace ringlet {

std::shared_ptr<Backend> make_reference_backend(DType storage) { return std::make_shared<ReferenceBackend>(storage); }

}  // namespace ringlet
