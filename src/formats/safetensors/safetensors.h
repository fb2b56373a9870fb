#pragma once

// The safetensors format: the length of a JSON header, that header, and the bytes of the tensors.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "core/memory/weight.h"
#include "formats/open_files.h"

namespace tensorgraft::safetensors {

/// A tensor that lies, unread, in its file.
struct Entry {
  /// Undefined for a type that ONNX lacks.
  DType dtype = DType::kUndefined;
  Shape shape;
  FileContents file;
  std::string_view bytes;

  WeightPtr weight() const;
  /// `count` slices along the first axis, from `first` on.
  WeightPtr rows(int64_t first, int64_t count) const;
};

using Entries = std::map<std::string, Entry>;

/// Throws unless each tensor lies within the file, has the bytes that its shape needs, and shares none.
Entries read(OpenFiles& files, const std::filesystem::path& path);

/// The tensors of all the shards that an index such as model.safetensors.index.json names.
Entries read_sharded(OpenFiles& files, const std::filesystem::path& index);

}  // namespace tensorgraft::safetensors
