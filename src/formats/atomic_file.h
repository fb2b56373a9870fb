#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace tensorgraft {

/// A file that appears whole or not at all. It is written under a temporary name beside its target, which
/// is removed unless `commit` is reached. Whoever has the old file open or mapped keeps the old contents,
/// and a symbolic link at the target is replaced rather than followed.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& temporary() const { return temporary_; }

  void append(std::string_view bytes);
  /// Appends zeros up to `size`. They take no space where the file system has holes.
  void pad_to(uint64_t size) { size_ = size; }
  /// Counts what another library has written at `temporary()` as the contents.
  void adopt_contents();

  /// Waits for the contents to reach the disk. Nothing may be written afterwards.
  void finish();
  /// Finishes the file if need be, and puts it in the target's place.
  void commit() { commit_as(target_); }
  /// The same for another name in the target's folder.
  void commit_as(const std::filesystem::path& name);

 private:
  [[noreturn]] void cannot_write() const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
  bool is_committed_ = false;
};

/// Whether an AtomicFile is being written under this name, or was when its process was killed.
bool is_temporary(const std::filesystem::path& path);

}  // namespace tensorgraft
