#pragma once

#include <string>
#include <unordered_set>

#include "ir/block.h"

namespace tensorgraft::gpu {

/// Which of a model's layers were written in float16 or bfloat16. The engine's rules widen them all to
/// float32, but their products may round their operands again, as they would have been rounded anyway.
class HalfLayers {
 public:
  HalfLayers() = default;
  /// The graph is as it was written, and its types are inferred.
  explicit HalfLayers(const Block& main);

  /// The first of the two types that the model computes in, if any.
  DType dtype() const { return dtype_; }
  /// Whether a node of the rewritten graph does the work of such layers, and of no wider one.
  bool made(const Node& node) const;

 private:
  DType dtype_ = DType::kUndefined;
  /// Labels, which need not be unique.
  std::unordered_set<std::string> half_;
  std::unordered_set<std::string> other_;
};

}  // namespace tensorgraft::gpu
