#include "core/memory/limits.h"

#include "core/fail.h"

namespace tensorgraft {

void check_rank(size_t rank) {
  if (rank > kMostAxes)
    fail(ErrorKind::kUnsupported, "a shape has over {} axes, which is the limit", kMostAxes);
}

void check_node_count(size_t nodes) {
  if (nodes > kMostNodes)
    fail(ErrorKind::kUnsupported, "it has over {} nodes, which is the limit", kMostNodes);
}

}  // namespace tensorgraft
