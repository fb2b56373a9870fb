#include "generate/graph/cache_sizes.h"

#include "ops/call.h"
#include "ops/infer_types.h"

namespace tensorgraft {
namespace {

/// The shape of what the node adds to its input `cache`, as far as that is known. Empty if it adds nothing.
Dims added_by(const Node& node, const Value& cache) {
  if (node.is("Concat") && node.inputs().size() == 2 && node.input(0) == &cache && node.input(1) != nullptr)
    return node.input(1)->type.shape.value_or(Dims());
  const bool is_grouped = node.is("GroupQueryAttention", kMicrosoftDomain);
  if (!is_grouped && !node.is("MultiHeadAttention", kMicrosoftDomain)) return {};
  const Call call(node);
  const Value* query = node.input(0);
  if (query == nullptr || query->type.rank() != 3 || !call.has("num_heads")) return {};
  const int64_t query_heads = call.get_int("num_heads");
  const int64_t heads = is_grouped && call.has("kv_num_heads") ? call.get_int("kv_num_heads") : query_heads;
  const int64_t packed = query_heads + (node.input(1) == nullptr ? 2 * heads : 0);
  if (packed <= 0) return {};
  return {Dim::unknown(), heads, Dim::unknown(), floor_div(query->type.shape->back(), packed)};
}

/// Returns whether it has learnt a size.
bool settle(Value& cache) {
  bool has_learnt = false;
  for (const Use& use : cache.uses()) {
    const Dims added = added_by(*use.node, cache);
    if (added.size() != 4 || cache.type.rank() != 4) continue;
    for (const int axis : {1, 3}) {
      Dim& size = (*cache.type.shape)[axis];
      if (size.is_constant() || !added[axis].is_constant()) continue;
      size = added[axis];
      has_learnt = true;
    }
  }
  return has_learnt;
}

}  // namespace

void infer_with_cache_sizes(Block& main, const Values& caches) {
  // A layer's sizes may show only once the layer before it has been settled.
  for (bool has_learnt = true; has_learnt;) {
    infer_types(main);
    has_learnt = false;
    for (Value* cache : caches) has_learnt |= settle(*cache);
  }
}

}  // namespace tensorgraft
