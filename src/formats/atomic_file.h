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
  void commit();

 private:
  [[noreturn]] void cannot_write() const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
  bool is_committed_ = false;
};

/// A name beside `target` that no other writer will choose.
std::filesystem::path temporary_beside(const std::filesystem::path& target);

}  // namespace tensorgraft
