#include "kernels/reference/backend.h"

namespace ringlet {

std::shared_ptr<Backend> make_reference_backend() { return std::make_shared<ReferenceBackend>(); }

}  // namespace ringlet
