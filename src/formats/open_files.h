#pragma once

#include <atomic>
#include <deque>
#include <filesystem>
#include <future>
#include <optional>
#include <unordered_set>

#include "core/function_ref.h"
#include "formats/bus_error_guard.h"
#include "formats/file_contents.h"
#include "formats/snapshot.h"

namespace tensorgraft {

/// The files of one load. Whatever another program does to them meanwhile is noticed, and does no harm.
class OpenFiles {
 public:
  /// Parts of the files, each known by its `Weight::Stored::owner`.
  using Owners = std::unordered_set<const void*>;

  ~OpenFiles() { is_abandoned_ = true; }

  FileContents open(const std::filesystem::path& path);

  /// Whether any has been written to, replaced or removed since it was opened.
  bool have_changed() const;

  /// Cuts the mappings loose from the files: the parts that are still shared move to a private snapshot, and
  /// keep their addresses. Parts whose owner is in `gaps` are not copied; see `open_gap`.
  void detach(const Owners& gaps = {});
  /// Starts on that with these parts, on another thread. No file may be opened afterwards.
  void copy_ahead(Owners owners);

 private:
  struct File {
    std::filesystem::path path;
    FileContents contents;
    /// After the contents, so that it ends before they are unmapped.
    std::optional<BusErrorGuard> guard;
  };

  /// The mapped files' shared parts that are wanted, for each file.
  std::vector<std::vector<std::string_view>> parts_where(FunctionRef<bool(const void*)> is_wanted) const;
  Snapshot& snapshot();

  std::deque<File> files_;
  std::optional<Snapshot> snapshot_;
  Owners copied_ahead_;
  std::atomic<bool> is_abandoned_ = false;
  /// Last, so that its thread ends before the rest.
  std::future<void> copying_;
};

/// Calls `read`, and returns false if a file that it opened has changed meanwhile. Its result is then not to
/// be used, and any error of its is dropped.
bool try_reading(FunctionRef<void(OpenFiles&)> read);

/// The same until it succeeds. Throws, naming `path`, if the files keep changing.
void read_steadily(const std::filesystem::path& path, FunctionRef<void(OpenFiles&)> read);

}  // namespace tensorgraft
