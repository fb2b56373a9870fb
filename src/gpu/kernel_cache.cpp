#include "gpu/kernel_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/fail.h"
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
