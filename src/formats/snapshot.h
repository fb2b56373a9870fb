#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "formats/file_contents.h"

namespace tensorgraft {

/// A file without a name, so no other program can change it, and it goes with its last mapping. As with the
/// files that it stands for, a page takes the process's memory only once it has been read. Each member throws
/// if there is no room.
class Snapshot {
 public:
  /// Has a place for every byte of these mappings, and holds none yet.
  explicit Snapshot(std::vector<std::string_view> mappings);

  /// The parts lie within the mapping of this index, and may overlap.
  void copy(size_t mapping, std::vector<std::string_view> parts) const;

  /// Maps it in that mapping's place. `has_gaps` says that parts which were not copied will be written later.
  void take_over(size_t mapping, bool has_gaps);

 private:
  struct Unmapper {
    size_t size;
    void operator()(char* start) const;
  };

  std::vector<std::string_view> mappings_;
  std::vector<size_t> starts_;  ///< Of each mapping's place, and then the end.
  Descriptor file_;
  /// Where there can be no file: shared memory for each mapping, until that moves into its place.
  std::vector<std::unique_ptr<char, Unmapper>> memory_;
};

/// Makes room for a part that was left out of its snapshot, and returns where to write it. Throws if there is
/// none.
std::byte* open_gap(std::span<const std::byte> gap);

}  // namespace tensorgraft
