#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/memory/weight.h"

namespace tensorgraft {

/// Differs once a file has been written to, or another has taken its name. All zeros if there is no file.
using FileStamp = std::array<int64_t, 7>;
FileStamp stamp_of(const std::filesystem::path& path);

/// The read-only bytes of a file, which live as long as any copy or part of them.
class FileContents {
 public:
  /// A part of a mapped file, with the owner that it alone was given.
  struct Part {
    std::string_view bytes;
    std::weak_ptr<const void> owner;
  };

  /// Maps a large file and reads a small one. Throws unless it is a regular file that can be read. A mapping
  /// follows what others do to the file, and `OpenFiles` protects against that.
  static FileContents open(const std::filesystem::path& path);
  static FileContents of(std::string bytes);

  std::string_view bytes() const { return bytes_; }
  bool is_mapped() const { return shared_ != nullptr; }
  /// The file's, when it was opened.
  const FileStamp& stamp() const { return stamp_; }

  /// Shares `part`, which lies within `bytes()`.
  Weight::Stored share(std::string_view part) const;
  /// What has been shared so far, by any copy. Only for a mapped file.
  const std::vector<Part>& shared_parts() const { return *shared_; }

 private:
  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<std::vector<Part>> shared_;
  FileStamp stamp_{};
};

/// Closes a file descriptor, unless that is negative.
struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  const int number;
};

/// Throws if the file is empty, or is the stub that Git LFS leaves in place of `expected` ("a model").
void refuse_placeholder(std::string_view bytes, std::string_view name, std::string_view expected);

/// Whether the name ends in `extension`, which is given in lower case, in any case.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

}  // namespace tensorgraft
