#include "formats/file_contents.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>

#include "core/fail.h"

namespace tensorgraft {
namespace {

/// A smaller file costs less to copy than to map.
constexpr size_t kSmallestMapped = size_t{1} << 20;

FileStamp stamp_from(const struct stat& status) {
  return {static_cast<int64_t>(status.st_dev),
          static_cast<int64_t>(status.st_ino),
          status.st_size,
          status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

[[noreturn]] void cannot_read(const std::filesystem::path& path) {
  if (errno == ENOENT) fail(ErrorKind::kFile, "{} does not exist", path.string());
  const char* reason = std::strerror(errno);
  fail(ErrorKind::kFile, "cannot read {}: {}", path.string(), reason);
}

}  // namespace

FileStamp stamp_of(const std::filesystem::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? stamp_from(status) : FileStamp();
}

FileContents FileContents::open(const std::filesystem::path& path) {
  if (path.empty()) fail(ErrorKind::kFile, "the file name is empty");
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.number < 0 || fstat(file.number, &status) != 0) cannot_read(path);
  if (S_ISDIR(status.st_mode)) fail(ErrorKind::kFile, "{} is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) fail(ErrorKind::kFile, "{} is not a regular file", path.string());

  const auto size = static_cast<size_t>(status.st_size);
  if (size < kSmallestMapped) {
    std::string bytes(size, '\0');
    size_t done = 0;
    while (done < size) {
      const ssize_t count = read(file.number, bytes.data() + done, size - done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) cannot_read(path);
      if (count > 0) done += count;
    }
    bytes.resize(done);
    FileContents contents = of(std::move(bytes));
    contents.stamp_ = stamp_from(status);
    return contents;
  }

  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start == MAP_FAILED) cannot_read(path);
  FileContents contents;
  contents.owner_ = std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); });
  contents.bytes_ = {static_cast<const char*>(start), size};
  contents.shared_ = std::make_shared<std::vector<Part>>();
  contents.stamp_ = stamp_from(status);
  return contents;
}

FileContents FileContents::of(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  FileContents contents;
  contents.bytes_ = *owner;
  contents.owner_ = owner;
  return contents;
}

Weight::Stored FileContents::share(std::string_view part) const {
  if (!is_mapped() || part.empty()) return {std::as_bytes(std::span(part)), is_mapped() ? nullptr : owner_};
  const auto owner = std::make_shared<const std::shared_ptr<const void>>(owner_);
  shared_->push_back({part, owner});
  return {std::as_bytes(std::span(part)), owner, true};
}

Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

void refuse_placeholder(std::string_view bytes, std::string_view name, std::string_view expected) {
  if (bytes.empty()) fail(ErrorKind::kInvalidModel, "{} is empty, not {}", name, expected);
  if (bytes.starts_with("version https://git-lfs")) {
    fail(ErrorKind::kInvalidModel, "{} is a Git LFS pointer, not {}; run `git lfs pull`", name, expected);
  }
}

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  std::string name = path.filename().string();
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.ends_with(extension);
}

}  // namespace tensorgraft
