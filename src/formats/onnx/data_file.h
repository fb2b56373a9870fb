#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "core/weight.h"
#include "formats/atomic_file.h"

namespace tensorgraft::onnx {

/// The plan of an external data file.
class DataFile {
 public:
  /// Whether the weight belongs here. Small ones stay in the model, where other tools' shape inference looks.
  static bool accepts(const Weight& weight);

  /// The weight's offset. A weight that is placed again keeps its first place.
  uint64_t place(const WeightPtr& weight);

  bool empty() const { return weights_.empty(); }
  void write(AtomicFile& file) const;

  std::string location;  ///< The name by which the model refers to the file.

 private:
  std::vector<WeightPtr> weights_;
  std::unordered_map<const Weight*, uint64_t> offsets_;
  uint64_t size_ = 0;
};

}  // namespace tensorgraft::onnx
