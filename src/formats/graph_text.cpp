#include "ir/clone.h"
#include "ir/text.h"
#include "ops/infer_types.h"
#include "tensorgraft/graph.h"

namespace tensorgraft {

std::string Graph::text() const {
  // Inference writes types, and other threads may be reading this graph.
  const std::unique_ptr<Model> copy = clone(*model_);
  infer_types(copy->main);
  return to_text(*copy);
}

}  // namespace tensorgraft
