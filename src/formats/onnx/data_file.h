#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/memory/weight.h"
#include "formats/atomic_file.h"

namespace tensorgraft::onnx {

/// The plan of an external data file.
class DataFile {
 public:
  /// In bytes. Smaller ones stay in the model, where other tools' shape inference looks.
  static constexpr size_t kSmallestWeight = 1024;

  /// `location` is the name by which the model refers to the file.
  DataFile(std::string location, bool takes_all) : location_(std::move(location)), takes_all_(takes_all) {}

  /// `onnx.load` reads no external data in sparse tensors, training information, functions' defaults or the
  /// initializers of their bodies. So those stay in the model, and this gives null, unless the file takes
  /// all.
  static DataFile* for_obscure_places(DataFile* data) {
    return data != nullptr && data->takes_all_ ? data : nullptr;
  }

  /// Whether the weight belongs here.
  static bool accepts(const Weight& weight);

  /// The weight's offset. A weight that is placed again keeps its first place.
  uint64_t place(const WeightPtr& weight);

  const std::string& location() const { return location_; }
  bool takes_all() const { return takes_all_; }
  bool empty() const { return weights_.empty(); }
  void write(AtomicFile& file) const;

 private:
  std::string location_;
  bool takes_all_;
  std::vector<WeightPtr> weights_;
  std::unordered_map<const Weight*, uint64_t> offsets_;
  uint64_t size_ = 0;
};

}  // namespace tensorgraft::onnx
