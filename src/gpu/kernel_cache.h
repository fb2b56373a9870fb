#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/function_ref.h"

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

  /// Calls `compile` while no other thread or process does so for this key. PoCL keeps files of its own for
  /// each source, and packs them into the binary even while another process is writing them.
  void in_turn(FunctionRef<void()> compile) const;

 private:
  std::string key_;
  std::filesystem::path path_;  ///< Empty if there is no cache.
};

}  // namespace tensorgraft::gpu
