// The capstone's CPU. Most labs' code is where training runs it anyway, but two wrote reference kernels.
#include "kernels/cpu/families.h"
#include "kernels/reference/families.h"

namespace ringlet {

// A program's own definition of a function comes before a shared library's, also for the calls inside that library.
std::shared_ptr<Backend> make_cpu_backend(int threads) {
  const std::shared_ptr<Backend> usual = cpu::make_backend(threads, nullptr);
  Families families = usual->families();
  families.conv = reference::conv_kernels(DType::f32);
  families.optimizer = reference::optimizer_kernels();
  return std::make_shared<HostBackend>(usual->description() + " with the labs' kernels", DType::f32, families);
}

}  // namespace ringlet
