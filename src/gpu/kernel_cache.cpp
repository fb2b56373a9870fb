#include "gpu/kernel_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/fail.h"
#include "core/threads/watch.h"
#include "formats/atomic_file.h"

namespace tensorgraft::gpu {
namespace {

std::string digest(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

std::filesystem::path cache_folder() {
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", ".cache"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value == '/')
      return std::filesystem::path(value) / below / "tensorgraft/kernels";
  }
  return {};
}

/// Makes the folder if need be. Its files are code, so it is not used if another user could have written
/// them.
bool is_private(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// One byte of a file. Where the file cannot be opened or locked, nobody waits.
class ByteLock {
 public:
  ByteLock(const std::filesystem::path& path, off_t byte)
      : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR)),
        byte_(byte) {}
  ByteLock(const ByteLock&) = delete;
  ByteLock& operator=(const ByteLock&) = delete;
  ~ByteLock() {
    // Closing would not be enough if a child was forked meanwhile.
    set(F_UNLCK);
    if (file_ >= 0) close(file_);
  }

  void wait() const {
    while (set(F_WRLCK) != 0 && errno == EAGAIN) {
      Watch::check();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

 private:
  int set(int16_t type) const {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte_, .l_len = 1};
    return fcntl(file_, F_OFD_SETLK, &range);
  }

  int file_;
  off_t byte_;
};

}  // namespace

CachedBinary::CachedBinary(std::string key) : key_(std::move(key)) {
  const std::filesystem::path folder = cache_folder();
  if (!folder.empty() && is_private(folder)) path_ = folder / digest(key_);
}

std::optional<std::string> CachedBinary::read() const {
  std::ostringstream stream;
  stream << std::ifstream(path_, std::ios::binary).rdbuf();
  const std::string contents = std::move(stream).str();
  const size_t start = key_.size() + digest("").size();
  if (contents.size() <= start) return std::nullopt;
  std::string binary = contents.substr(start);
  return contents.starts_with(key_ + digest(binary)) ? std::optional(std::move(binary)) : std::nullopt;
}

void CachedBinary::in_turn(FunctionRef<void()> compile) const {
  if (path_.empty()) return compile();
  const ByteLock lock(path_.parent_path() += ".lock",
                      static_cast<off_t>(std::hash<std::string>()(key_) >> 33));
  lock.wait();
  compile();
}

void CachedBinary::write(const std::string& binary) const {
  if (path_.empty()) return;
  try {
    AtomicFile file(path_);
    file.append(key_ + digest(binary) + binary);
    file.commit();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kFile) throw;
  }
}

}  // namespace tensorgraft::gpu
