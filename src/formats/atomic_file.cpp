#include "formats/atomic_file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "core/fail.h"

namespace tensorgraft {
namespace {

constexpr size_t kSmallestHole = size_t{1} << 20;

bool is_zero(std::string_view bytes) {
  return bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

/// Makes a rename outlast a power cut, and keeps it ahead of the next one. Some file systems cannot.
void sync_folder_of(const std::filesystem::path& file) {
  const int folder = open((file.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

/// A name beside `target` that no other writer will choose.
std::filesystem::path temporary_beside(const std::filesystem::path& target) {
  uint64_t random = 0;
  if (getentropy(&random, sizeof random) != 0) random = getpid();
  return target.parent_path() / fmt::format("tensorgraft-{:016x}.tmp", random);
}

}  // namespace

bool is_temporary(const std::filesystem::path& path) {
  return path.filename().string().starts_with("tensorgraft-") && path.extension() == ".tmp";
}

AtomicFile::AtomicFile(std::filesystem::path target)
    : target_(std::move(target)), temporary_(temporary_beside(target_)) {
  if (target_.empty()) fail(ErrorKind::kFile, "the file name is empty");
  struct stat old {};
  const bool exists = stat(target_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    fail(ErrorKind::kFile, "cannot write {}: it is {}", target_.string(),
         S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  }
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) cannot_write();
  // A private file stays private. A file system without permissions refuses this, which does no harm.
  if (exists) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!is_committed_) unlink(temporary_.c_str());
}

void AtomicFile::cannot_write() const {
  const char* reason = errno == ENOENT ? "its folder does not exist" : std::strerror(errno);
  fail(ErrorKind::kFile, "cannot write {}: {}", target_.string(), reason);
}

void AtomicFile::append(std::string_view bytes) {
  if (bytes.size() >= kSmallestHole && is_zero(bytes)) return pad_to(size_ + bytes.size());
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(size_));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) cannot_write();
    bytes.remove_prefix(count);
    size_ += count;
  }
}

void AtomicFile::adopt_contents() {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) cannot_write();
  size_ = status.st_size;
}

void AtomicFile::finish() {
  if (descriptor_ < 0) return;
  if (ftruncate(descriptor_, static_cast<off_t>(size_)) != 0) cannot_write();
  if (fsync(descriptor_) != 0 && errno != EINVAL) cannot_write();
  if (close(std::exchange(descriptor_, -1)) != 0) cannot_write();
}

void AtomicFile::commit_as(const std::filesystem::path& name) {
  finish();
  if (rename(temporary_.c_str(), name.c_str()) != 0) cannot_write();
  is_committed_ = true;
  sync_folder_of(target_);
}

}  // namespace tensorgraft
