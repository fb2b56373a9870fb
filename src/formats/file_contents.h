#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/weight.h"

namespace tensorgraft {

/// The read-only bytes of a file, which live as long as any copy or part of them.
class FileContents {
 public:
  /// Maps a large file and reads a small one. Throws unless it is a regular file that can be read.
  static FileContents open(const std::filesystem::path& path);
  static FileContents of(std::string bytes);

  std::string_view bytes() const { return bytes_; }

  /// Shares `part`, which lies within `bytes()`.
  Weight::Stored share(std::string_view part) const {
    return {std::as_bytes(std::span(part)), owner_, is_mapped_};
  }

 private:
  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
  bool is_mapped_ = false;
};

/// Throws if the file is empty, or is the stub that Git LFS leaves in place of `expected` ("a model").
void refuse_placeholder(std::string_view bytes, std::string_view name, std::string_view expected);

}  // namespace tensorgraft
