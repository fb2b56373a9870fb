#include "rewrite/precedes.h"

namespace tensorgraft {

bool precedes(const Value& value, const Node& node) {
  const Node* producer = value.producer();
  if (producer == nullptr) return true;
  // It walks from both ends at once, so that the usual answer comes within a few steps.
  for (const Node *from_producer = producer, *from_node = &node;;) {
    if (from_node == producer || from_producer == nullptr) return false;
    if (from_producer == &node || from_node == nullptr) return true;
    from_producer = from_producer->next();
    from_node = from_node->next();
  }
}

}  // namespace tensorgraft
