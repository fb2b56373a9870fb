#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tensorgraft::gpu {

/// A compiled kernel's file in the user's cache. It appears whole or not at all, and holds all of its key and
/// a checksum, so that processes can share the folder and a damaged file is only compiled again.
class CachedBinary {
 public:
  /// `key` is everything that decides the binary.
  explicit CachedBinary(std::string key);

  std::optional<std::string> read() const;
  /// Does nothing where the cache cannot be written.
  void write(const std::string& binary) const;

 private:
  std::string key_;
  std::filesystem::path path_;  ///< Empty if there is no cache.
};

}  // namespace tensorgraft::gpu
