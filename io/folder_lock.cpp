#include "io/folder_lock.h"

#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>

#include "engine/errors.h"

namespace ringlet {

using namespace std::chrono_literals;

// The ranks of a killed mpirun live on for about a second, so a restart has to wait a little. A file system without
// locks fails with another code, and is used unlocked.
FolderLock::FolderLock(const std::filesystem::path& folder, const char* file_name, const char* flag)
    : file_(std::fopen((folder / file_name).c_str(), "ae"), std::fclose) {
  if (!file_) throw bad_input("{}: cannot write in {}: {}", flag, folder.string(), std::strerror(errno));
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw bad_input("{}: {} is in use by another job; wait for it to end, or name another folder", flag,
                      folder.string());
    }
    std::this_thread::sleep_for(50ms);
  }
}

bool FolderLock::is_abandoned(const std::filesystem::path& file) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock(std::fopen(file.c_str(), "re"), std::fclose);
  return lock && flock(fileno(lock.get()), LOCK_SH | LOCK_NB) == 0;
}

}  // namespace ringlet
