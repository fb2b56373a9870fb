#include "gpu/half_layers.h"

#include <algorithm>

#include "core/arrays/dtypes.h"
#include "ops/registry.h"
#include "rewrite/passes.h"

namespace tensorgraft::gpu {

HalfLayers::HalfLayers(const Block& main) {
  main.for_each_node([&](const Node& node) {
    const DType dtype = node.input(0) != nullptr ? node.input(0)->type.dtype : DType::kInt64;
    if (is_integer(dtype) || dtype == DType::kBool) return;
    for (const auto trait : {kElementwise, kMovement, kReshape, kShapeOnly}) {
      if (has_trait(node, trait)) return;
    }
    if (dtype_ == DType::kUndefined && (dtype == DType::kFloat16 || dtype == DType::kBFloat16))
      dtype_ = dtype;
    (dtype == dtype_ && dtype != DType::kUndefined ? half_ : other_).insert(node.label());
  });
}

bool HalfLayers::made(const Node& node) const {
  if (half_.empty()) return false;
  const std::vector<std::string> sources = sources_of(node);
  const auto any_among = [&](const std::unordered_set<std::string>& labels) {
    return std::any_of(sources.begin(), sources.end(),
                       [&](const std::string& one) { return labels.contains(one); });
  };
  return any_among(half_) && !any_among(other_);
}

}  // namespace tensorgraft::gpu
